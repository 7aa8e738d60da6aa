"""Values of the protocol's own types that no server would send, as JSON's dicts and lists."""

from datetime import UTC, datetime

from msgspec import NODEFAULT
from msgspec import inspect as types

TEXTS = ["", " ", "0", "-1", "\0", "a\nb", '"\\{}%s', "../..", "<b>", "\u202e\U0001f600", "x" * 1000, "12.4", "C", "G"]
NUMBERS = [0, 0, 1, 1, 2, 7, 8, 100, -1, 2**31, -(2**53), 2**52, 2**53]
TIMES = ["1900-01-01T00:00:00+23:59", "1970-01-01T00:00:00Z", "2999-12-31T23:59:59.999999-23:59"]
# Past a limit, so that the hub may refuse the whole message.
WILD = {
    types.StrType: ["x" * 100_000, "x" * 5000, "\ud800", None, 7],
    types.IntType: [2**63, -(2**63), 2**64, 10**400, 0.5, "7"],
    types.FloatType: [float("nan"), float("inf"), 1e308, -1e308],
    types.DateTimeType: ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2027-01-01T00:00:00"],
}


class Absurd:
    """`real` has, by the name of a field, the values that mean something to this hub."""

    def __init__(self, chance, real):
        self._chance, self.real = chance, real
        self._wildness = 0

    def of(self, shape, wildness=0.0):
        """`wildness` is each value's chance of being past a limit."""
        self._wildness = wildness
        return self._make(types.type_info(shape), "")

    def _make(self, kind, name):
        chance = self._chance
        if type(kind) in WILD and chance.random() < self._wildness:
            return chance.choice(WILD[type(kind)])
        match kind:
            case types.StructType():
                made = {
                    field.name: self._make(field.type, field.name)
                    for field in kind.fields
                    if field.default is field.default_factory is NODEFAULT or chance.random() < 0.6
                }
                if "starts" in made:  # else nearly every MIG profile would break the one rule between fields
                    made["starts"] = [min(chance.randrange(8), 8 - chance.choice([8, 4, 1])) for _ in made["starts"]]
                    made["slice_count"] = chance.randint(1, 8 - max(made["starts"], default=0))
                return {"type": kind.tag, **made} if kind.tag else made
            case types.UnionType():
                return self._make(
                    chance.choices(kind.types, [1 if each == types.NoneType() else 4 for each in kind.types])[0], name
                )
            case types.VarTupleType():
                items = [self._make(kind.item_type, name) for _ in range(chance.choice([0, 1, 1, 2, 3]))]
                return items * (200 if chance.random() < self._wildness else chance.choice([1, 1, 1, 2]))
            case types.TupleType():
                return [self._make(each, name) for each in kind.item_types]
            case types.DictType():
                return {self._text(name): self._make(kind.value_type, "") for _ in range(chance.randrange(4))}
            case types.StrType():
                return f"sha256:{chance.randbytes(32).hex()}" if kind.pattern else self._text(name)
            case types.IntType() | types.FloatType():
                low, high = -(2**53) if kind.ge is None else kind.ge, kind.le or 2**53
                return min(max(chance.choice(NUMBERS), low), high)
            case types.DateTimeType():
                return chance.choice([*TIMES, datetime.now(UTC).isoformat()])
            case types.LiteralType():
                return chance.choice(kind.values)
            case types.BoolType():
                return chance.random() < 0.5
        return None

    def _text(self, name):
        """It draws as often whatever `real` holds just now, or a seed would give other messages on each run."""
        chance = self._chance
        place, made_up = chance.random() / 0.7, chance.choice([*TEXTS, *[chance.randbytes(8).hex()] * 3])
        real = self.real.get(name)
        return real[int(place * len(real))] if real and place < 1 else made_up
