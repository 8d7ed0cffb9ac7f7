"""What a user may say of a file, so that nothing has to be guessed: `--columns` and `--encoding`."""

import codecs
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from egg_icc.data.readers.headers import KINDS, column_name, declared
from egg_icc.errors import InputError

Columns = str | Iterable[str] | Mapping[str, str] | None
"""`"name=word ignore=a,b"`, a list of such words, or `{"name": "word"}`."""


@dataclass(frozen=True)
class Reading:
    columns: tuple[tuple[str, str], ...] = ()
    """Pairs of our word for a role, and a column of the file."""
    encoding: str | None = None

    @staticmethod
    def of(columns: Columns, encoding: str | None, roles: Collection[str]) -> "Reading":
        """`roles` are the words that this kind of table knows."""
        if isinstance(columns, Mapping):
            columns = [f"{ours}={theirs}" for ours, theirs in columns.items()]
        pairs = []
        for word in columns.split() if isinstance(columns, str) else columns or ():
            ours, _, theirs = word.partition("=")
            if column_name(ours) not in (*roles, "sheet") or not theirs.strip():
                raise InputError(
                    f"--columns takes OURS=THEIRS, with OURS among {', '.join(roles)} and sheet, not {word!r}"
                )
            pairs += [(column_name(ours), column_name(one)) for one in theirs.split(",")]
        try:
            if encoding is not None:
                "".encode(codecs.lookup(encoding).name)
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"--encoding {encoding} is none that Python knows; try utf-8, cp1251 or shift_jis"
            ) from error
        return Reading(tuple(pairs), encoding)

    def fitted(self, names: list[str]) -> "Reading":
        """With columns as the header has them: `legs` is `legs:number`, and a name may hold a comma."""
        bare = {declared(name)[0]: name for name in names} | {name: name for name in names}
        pairs: list[tuple[str, str]] = []
        for ours, theirs in self.columns:
            joined = [pairs[-1][1] + glue + theirs for glue in (",", ",_") if pairs]
            if whole := next((bare[name] for name in joined if name in bare), None):
                pairs[-1] = ours, whole
            else:
                pairs.append((ours, bare.get(theirs, theirs) if ours in KINDS else theirs))
        return replace(self, columns=tuple(pairs))

    def theirs(self, ours: str) -> list[str]:
        return [theirs for role, theirs in self.columns if role == ours]

    @property
    def named(self) -> dict[str, str]:
        """Each column that is named, and its role. A sheet and a describer are no columns."""
        return {theirs: ours for ours, theirs in self.columns if ours not in ("sheet", "describer")}

    def renamed(self, names: list[str]) -> list[str]:
        """A header in our words. A kind is added as in `legs:number`, and several columns of one role are numbered."""

        def ours(name: str) -> str:
            role, bare = self.named.get(name), declared(name)[0]
            if role is None:
                return f"own_{name}" if name not in KINDS and name in self.named.values() else name
            if role in KINDS:
                return f"{bare}:{role}"
            return role if len(self.theirs(role)) == 1 else f"{role}#{self.theirs(role).index(name)}"

        return [*map(ours, names)]

    def describe(self) -> list[str]:
        said = [f"{theirs} as {ours}" for ours, theirs in self.columns]
        return [f"as you said: {', '.join(said)}"] if said else []
