"""The page of trusted files misses nothing that a proof runs."""

from campaign import trusted


def test_fresh_proofs_run_only_listed_files(root, cli):
    listed = trusted.listed((root / "docs" / "trusted.md").read_text())
    trusted.import_everything()
    proofs = list(trusted.of_cases(seed=1, count=25))
    assert len({name for name, _ in proofs}) >= 5
    ran = trusted.of_commands().union(*(files for _, files in proofs))
    with trusted.watching() as unsized:
        assert cli("prove", root / "examples" / "dyck1.py", "--method=counters").status == 0
    ran |= unsized
    assert {"verify/engine/verdict", "verify/streams/tape"} <= ran
    assert ran - listed == set(), "run `make tables`"
    sources = {
        f"{part}/{path.relative_to(folder).with_suffix('').as_posix()}"
        for part in ("models", "verify")
        for folder in [root / part / "attnproof" / part]
        for path in folder.rglob("*.py")
    }
    assert listed <= sources
