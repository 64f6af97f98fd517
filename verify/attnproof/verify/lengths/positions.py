from attnproof.verify.streams.statement import OutOfReachError


def positions_finding(s, w, f):
    raise OutOfReachError("todo")
