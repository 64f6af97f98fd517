import Attn.Ordered
/-! What it means that a transformer simulates circuits. Such a statement uses this file: read it. -/
namespace Attn.Ordered
variable {K Row : Type} [OrderedField K]

/-! ## The transformer. A row holds the channels at one position. -/

inductive Pooling | average | leftmost | rightmost | product

def Pooling.pool : Pooling → List K → K
  | average, xs => xs.sum / (xs.length : K)
  | leftmost, xs => xs.head?.getD 0
  | rightmost, xs => xs.getLast?.getD 0
  | product, xs => (xs.map (· / (xs.length : K))).prod

/-- Hard attention with no mask: pool the values of the rows whose score is the greatest. -/
def attend (pooling : Pooling) (rows : List Row) (score value : Row → K) : K :=
  pooling.pool ((rows.filter fun y => rows.all (score · ≤ score y)).map value)

/-- Its group, the gate that it reads, its slot, its type and its value. -/
structure Token (K : Type) where (s p r t v : K)

/-- A layer gives a position's next row, from all the rows and its own. -/
structure Simulator (K Row : Type) where
  embed : Token K → Row
  layers : List (List Row → Row → Row)
  output : Row → K

/-- The output at each position, after running all the layers so many times. -/
def Simulator.run (model : Simulator K Row) (rounds : Nat) (tokens : List (Token K)) : List K :=
  let round rows := model.layers.foldl (fun rows layer => rows.map (layer rows)) rows
  (Nat.repeat round rounds (tokens.map model.embed)).map model.output

/-! ## The circuit -/

inductive Kind | source | add | mul | sign
  deriving DecidableEq

/-- A circuit of `n` gates. A source is an input or a constant, and has the value `given`. -/
structure Circuit (K : Type) (n : Nat) where
  kind : Fin n → Kind
  operands : Fin n → List (Fin n)
  given : Fin n → K
  id : Fin n → Int

variable {n : Nat} (c : Circuit K n)

def Circuit.fanIn (g : Fin n) : Nat := (c.operands g).length

def Circuit.DepthAtMost : Nat → Fin n → Prop
  | 0, g => c.kind g = .source
  | k + 1, g => ∀ operand ∈ c.operands g, DepthAtMost k operand

/-- The value of a gate whose depth is at most `k`. -/
def Circuit.value : (k : Nat) → Fin n → K
  | 0, g => c.given g
  | k + 1, g =>
    let xs := (c.operands g).map (value k)
    match c.kind g with
    | .source => c.given g
    | .add => xs.sum
    | .mul => xs.prod
    | .sign => sign (xs.headD 0)

/-! ## The encoding. Slot 0 of a gate is its own token, and slots 1, 2, ... are its edges. -/

def Circuit.reads (g : Fin n) (slot : Nat) : Fin n := (g :: c.operands g).getD slot g

def Kind.code : Kind → K | source => 1 | add => 2 | mul => 3 | sign => 4

def Circuit.token (g : Fin n) (slot : Nat) : Token K where
  s := c.id g
  p := c.id (c.reads g slot)
  r := slot
  t := if slot = 0 then (c.kind g).code else 0
  v := if slot = 0 ∧ c.kind g = .source then c.given g else 0

/-- The gates are of kinds and fan-ins that are handled, and `order` lists each token once. -/
structure Circuit.Encoded (handles : Kind → Nat → Prop) (order : List (Fin n × Nat)) : Prop where
  handled : ∀ g, handles (c.kind g) (c.fanIn g)
  distinctIds : ∀ g h, c.id g = c.id h → g = h
  everyToken : ∀ g slot, (g, slot) ∈ order ↔ slot ≤ c.fanIn g
  once : order.Nodup

/-- After `k` rounds, the token of each gate of depth at most `k` outputs the gate's value.
`Encodings.lean` shows that every circuit of handled gates meets the hypotheses. -/
def Simulator.Simulates (model : Simulator K Row) (handles : Kind → Nat → Prop) : Prop :=
  ∀ (n : Nat) (c : Circuit K n) (order : List (Fin n × Nat)), c.Encoded handles order →
    ∀ (k i : Nat) (g : Fin n), order[i]? = some (g, 0) → c.DepthAtMost k g →
      (model.run k (order.map fun (g, slot) => c.token g slot))[i]? = some (c.value k g)

end Attn.Ordered
