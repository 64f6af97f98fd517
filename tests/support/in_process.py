"""Decides claims without a child process, which is quicker for many small ones."""

from dataclasses import replace

from attnproof.verify.engine.portfolio import decide
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work


def decided(stated, method=None, **size):
    work = Work.start(Settings(method=method, timeout=40, jobs=1))
    return decide(stated.problem(size), replace(work, sliced=False))
