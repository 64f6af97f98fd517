"""Any PyTorch module as a flow, by way of `torch.export`."""
