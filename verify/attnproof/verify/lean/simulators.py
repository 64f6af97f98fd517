"""The theorem that a simulator evaluates every circuit, of any size and depth.

The library goes from one round to every depth. What is written here is the rest: that each head
follows its guessed route, and that one round then computes each kind of gate.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from attnproof.models.circuits.layout import Layout
from attnproof.models.circuits.simulator import Simulator, encode
from attnproof.models.numbers import Rational
from attnproof.models.transformer.heads import Head
from attnproof.verify.claims.argument import COMPOSITION
from attnproof.verify.lean.rows import KINDS, Rows
from attnproof.verify.lean.stacks import ORDERED
from attnproof.verify.lean.syntax import NotExportableError, conjunction, listed, numeral
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.problems.problem import Point
from attnproof.verify.simulators.encoded import EncodedCircuit
from attnproof.verify.simulators.every_circuit import GIVEN, TRUSTED
from attnproof.verify.simulators.routes import Route, guess_routes
from attnproof.verify.simulators.tokens import fan_ins
from attnproof.verify.simulators.wired import written_channels

_STATEMENT = """\
def statement : Prop :=
  ∀ (K : Type) [OrderedField K], (model (K := K)).Simulates handles"""

_FAILS = """\
-- After some number of rounds, a gate that is due has the wrong value.
def statement : Prop :=
  circuit.Encoded handles order ∧
  ∃ k ≤ {rounds}, ∃ i < order.length, ∃ g, order[i]? = some (g, 0) ∧ circuit.DepthAtMost k g ∧
    (model.run k (order.map fun (g, slot) => circuit.token g slot))[i]? ≠
      some (circuit.value k g)"""

_RUN = """\
open Ordered

instance (kind k) : Decidable (handles kind k) := by
  cases kind <;> unfold handles <;> infer_instance

theorem verdict : statement := by
  unfold statement
  decide +kernel"""

_MOST_TOKENS = 30

_SETTING = """\
def Wired (t : Token K) (x : Row K) : Prop := {wired}

abbrev most : Option Nat := {most}

theorem bounded (kind k) (h : handles kind k) : ∀ b ∈ most, k ≤ b := by
  cases kind <;> simp [handles] at h ⊢ <;> omega

theorem kept : ∀ layer ∈ (model (K := K)).layers,
    ∀ t rows x, Wired t x → Wired t (layer rows x) := by
  simp only [model, List.forall_mem_cons]
  exact {kept}

variable {{n : Nat}} {{c : Circuit K n}} {{order : List (Fin n × Nat)}}
  {{f : Fin n → Nat → Row K}}"""

_GIVEN = "(encoded : c.Encoded handles order) (wired : ∀ g r, Wired (c.token g r) (f g r))"

_VERDICT = """\
theorem verdict : statement := fun K _ => by
  refine model.of_round Wired (fun _ => by simp only [Wired, model, and_self]) kept ?_ ?_
  · intro n c g kind
    simp only [model, output, embed]
    known_tokens [kind]
    all_goals fixed_fan_in
  · intro n c order encoded f g wired source
    have handled := encoded.handled g
    cases kind : c.kind g <;> simp only [kind, handles, List.mem_cons, List.not_mem_nil] at handled
{cases}"""

# For each role: the slot of a token in it, what a route's lemma assumes, and why that holds.
_ROLES = {
    "gate": ("0", "a.r = 0", "c.gate_r g"),
    "edge": ("(r + 1)", "1 ≤ a.r", "c.is_edge g r"),
}


def definitions(rows: Rows) -> str:
    return f"{ORDERED}\n\n{rows.source}"


def simulates_every_circuit(simulator: Simulator) -> Theorem:
    rows = Rows(simulator)
    return Theorem(
        ("Simulator",),
        f"{definitions(rows)}\n\n{_STATEMENT}",
        ("Rounds",),
        "\n\n".join(_Proof(simulator, rows).parts()),
        settles=(COMPOSITION, *GIVEN, *TRUSTED),
    )


def circuit_text(layout: Layout, inputs: Sequence[Rational]) -> str:
    """Defines `circuit`, and `order`, which is the gate and the slot of each token."""
    gates, tokens = layout.circuit.gates, encode(layout.circuit, inputs)
    fields = {
        "kind": (f"Kind.{KINDS['input' if gate.is_source else gate.kind]}" for gate in gates),
        "operands": (f"({list(gate.operands)} : List (Fin {len(gates)}))" for gate in gates),
        "given": (f"({numeral(token[-1])} : Rat)" for token in tokens[: len(gates)]),
        "id": (f"({numeral(x)} : Int)" for x in layout.ids),
    }
    order = listed(f"({tokens[k][0] - 1}, {tokens[k][2]})" for k in layout.order)
    return (
        f"def circuit : Circuit Rat {len(gates)} where\n"
        + "".join(f"  {name} g := {listed(items)}.get g\n" for name, items in fields.items())
        + f"\ndef order : List (Fin {len(gates)} × Nat) := {order}"
    )


def refutation(problem: EncodedCircuit, point: Point) -> Theorem:
    if not all(isinstance(x, Rational) for x in point):
        raise NotExportableError("its counterexample is irrational")
    if len(problem.layout.order) > _MOST_TOKENS:
        raise NotExportableError("its counterexample is too long for Lean's kernel to run")
    parts = definitions(Rows(problem.simulator)), circuit_text(problem.layout, point)
    statement = "\n\n".join([*parts, _FAILS.format(rounds=problem.rounds)])
    return Theorem(("Simulator",), statement, ("Encodings",), _RUN)


class _Proof:
    def __init__(self, simulator: Simulator, rows: Rows) -> None:
        self._simulator, self._rows = simulator, rows
        self._fixed = [name for name in rows.fields.values() if name not in rows.written]
        self._rewrites: dict[str, list[str]] = {layer: [] for layer in rows.layers}

    def parts(self) -> Iterator[str]:
        allowed, layers = fan_ins(self._simulator), self._rows.layers
        limits = [k for ks in allowed.values() for k in ks or ()]
        yield ORDERED
        yield _SETTING.format(
            wired=conjunction(f"x.{name} = (embed t).{name}" for name in self._fixed),
            most="none" if None in allowed.values() else f"some {max(limits)}",
            kept="⟨fun _ _ _ h => h, " * len(layers) + "nofun" + "⟩" * len(layers),
        )
        for number, (layer, head, score) in enumerate(self._rows.heads):
            yield from self._head(number, layer, head, score)
        cases = []
        for kind, name in KINDS.items():
            counts = allowed.get(kind, [])
            yield from (self._gate(name, k) for k in ([None] if counts is None else counts))
            given = "encoded wired g kind" + " (source kind)" * (kind == "input")
            if counts is None:
                cases.append(f"    · exact {name}_any {given}")
            elif counts:
                ends = (f"handled.elim ({name}_{k} {given}) fun handled => " for k in counts)
                cases.append(f"    · exact {''.join(ends)}handled.elim")
        yield _VERDICT.format(cases="\n".join(cases))

    def _head(self, number: int, layer: str, head: Head, score: str) -> Iterator[str]:
        """For each role, a rule that rewrites the head's result to the tokens on its route."""
        routes = guess_routes(self._simulator, head, written_channels(self._simulator.round))
        if not routes:
            return
        on_tokens = f"(fun a u : Token K => {score} (embed a) (embed u))"
        yield (
            f"theorem scored{number} {_GIVEN} :\n"
            f"    Scored c handles order most f {score} {on_tokens} :=\n"
            f"  ⟨encoded, bounded, fun _ _ _ _ => by\n"
            f"    simp only [Wired] at wired; simp only [{score}, wired]⟩"
        )
        for role, route in routes.items():
            slot, asks, because = _ROLES[role]
            name, goals = f"{role}{number}", _winning(route)
            for k, goal in enumerate(goals):
                yield (
                    f"theorem {name}_{k} (a : Token K) (asks : {asks}) :\n"
                    f"    {goal.format(on_tokens)} := by\n"
                    f"  route [{score}, embed]"
                )
            wins = [f"({name}_{k} _ ({because}))" for k in range(len(goals))]
            if (rule := _rule(head, route, wins)) is not None:
                binders = "(g : Fin n)" + " (r : Nat)" * (role == "edge")
                proof = f"(scored{number} encoded wired).{rule}"
                asked = f"attend .{head.pooling} (rowsOf order f) ({score} (f g {slot})) value"
                yield (
                    f"theorem {name} {_GIVEN} {binders} (value : Row K → K) :\n"
                    f"    {asked} = {_result(head, route, slot)} :=\n  {proof}"
                )
                self._rewrites[layer].append(name)

    def _gate(self, kind: str, fan_in: int | None) -> str:
        """The layers are unfolded from the last to the first, each by its heads' rules."""
        layers = [*self._rows.layers]
        given = f"{_GIVEN} (g : Fin n) (kind : c.kind g = .{kind})"
        given += " (source : output (f g 0) = c.given g)" * (kind == "source")
        given += "" if fan_in is None else f" (fanIn : c.fanIn g = {fan_in})"
        known = "kind" + ", fanIn" * (fan_in is not None)
        stream, lines = "f", []
        for k, layer in enumerate(layers):
            lines += [f"have wired{k} : ∀ g r, Wired (c.token g r) ({stream} g r) := wired"]
            stream = f"(after order {layer} {stream})"
        for k, layer in reversed([*enumerate(layers)]):
            rules = [f"{rule} encoded wired{k}" for rule in self._rewrites[layer]]
            lines.append(
                f"unfold_layer {listed([f'after_apply order {layer}', layer, *rules, known])}"
            )
        lines += [
            "simp only [Wired, embed] at wired",
            "simp only [output] at source" if kind == "source" else "skip",
            f"clear encoded {' '.join(f'wired{k}' for k in range(len(layers)))}",
            f"known_tokens [wired, {known}]",
            "all_goals clear wired kind",
            "all_goals " + ("any_fan_in K (c.fanIn g)" if fan_in is None else "fixed_fan_in"),
        ]
        return (
            f"theorem {kind}_{'any' if fan_in is None else fan_in} {given} :\n"
            f"    output ({stream} g 0) = c.applied g fun a => output (f a 0) := by\n"
            "  simp only [output, Circuit.applied, kind]\n  " + "\n  ".join(lines)
        )


def _winning(route: Route) -> list[str]:
    """What the scores must satisfy, with a hole for them."""
    if route.kind == "fetch":
        return ["Picks most {} a a.p 0 False"]
    if route.kind == "group":
        return ["Groups most {} a"]
    return [f"Picks most {{}} a a.s {m} ({m} < {route.slot})" for m in range(route.slot + 1)]


def _result(head: Head, route: Route, slot: str) -> str:
    if route.kind == "fetch":
        return f"value (f (c.reads g {slot}) 0)"
    if route.kind == "slot":
        return f"value (f g (min {route.slot} (c.fanIn g)))"
    return f"{head.pooling}Of (c.fanIn g) fun j => value (f g j)"


def _rule(head: Head, route: Route, wins: list[str]) -> str | None:
    if route.kind == "fetch":
        return f"fetch {wins[0]} _ _"
    if route.kind == "slot":
        cases = "".join(f"| {m}, _ => {proof} " for m, proof in enumerate(wins))
        return f"slot {route.slot} (fun {cases}) _ _"
    # The first or last token of a group depends on their order.
    return f"{head.pooling} {wins[0]} _" if head.pooling in ("average", "product") else None
