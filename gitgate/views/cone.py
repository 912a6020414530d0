"""A cone as JSON."""

from gitgate.commands.cone import Chain, Cone
from gitgate.graph.explain import Link, Place
from gitgate.views.documents import SCHEMA, Document


def cone_document(found: Cone) -> Document:
    def entry(place: Place, chain: Chain) -> Document:
        return {
            "id": place.id,
            "kind": place.kind,
            "path": place.path or None,
            "line": place.line or None,
            "chain": list(map(_link, chain)),
        }

    return {
        "schema": SCHEMA,
        "subject": {
            "id": str(found.subject),
            "path": found.subject.path,
            "line": found.line or None,
        },
        "dependencies": [entry(*pair) for pair in found.dependencies.items()],
        "dependents": [
            entry(place, chain) | {"test": found.test_ids.get(place)}
            for place, chain in found.dependents.items()
        ],
        "opaque": [{"path": path, "reason": why} for path, why in found.opaque.items()],
        "tests": found.selection.tests,
        "all_tests": found.selection.everything,
    }


def _link(link: Link) -> Document:
    return {
        "user": link.user.id,
        "used": link.used.id,
        "kind": link.kind,
        "path": link.user.path or None,
        "line": link.line or None,
    }
