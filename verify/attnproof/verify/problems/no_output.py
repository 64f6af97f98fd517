"""What a specification's None stands for where it allows nothing."""

from enum import Enum


class NoOutput(Enum):
    """It never matches, since a model always outputs something."""

    NO_OUTPUT = "no output"

    def __repr__(self) -> str:
        return self.value


NO_OUTPUT = NoOutput.NO_OUTPUT
