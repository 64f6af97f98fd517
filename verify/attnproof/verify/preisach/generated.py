"""Arguments that no person put together."""

from attnproof.verify.claims.argument import Argument


class Generated(Argument):
    """attnproof makes its base and its step from the model, so only `about.given` is by hand."""

    @property
    def hand_steps(self) -> tuple[str, ...]:
        return self.about.given
