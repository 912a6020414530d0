"""Notes as text. Each text is one quoted string, so it cannot pass for a line of gitgate's."""

import json

from gitgate.claims.evaluate import HOLDING
from gitgate.shapes import Note
from gitgate.wording import count


def note_lines(note: Note) -> list[str]:
    facts = [f"{note.author} {_quoted(note.issuer)}", note.origin, f"{note.trust} trust"]
    facts += [f"on {', '.join(map(_quoted, note.on))}"] if note.on else []
    facts += [f"from {_quoted(note.source)}"] if note.source else []
    facts += [f"rests on {count(len(note.roots), 'source')}"] if note.derived_from else []
    text = "its text is erased" if note.text is None else f"text: {_quoted(note.text)}"
    lines = [f"note {note.id[:12]} ({'; '.join(facts)})", f"  {text}"]
    if note.state not in HOLDING:
        lines.append(f"  {note.state}: {note.reason}")
    if note.conflicts:
        others = ", ".join(other[:12] for other in note.conflicts)
        lines.append(f"  conflict: it disagrees with {others} on {_quoted(note.key or '')}")
    return lines


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
