"""A cone as JSON."""

from msgspec import UNSET, UnsetType

from gitgate import shapes
from gitgate.commands.cone import Chain, Cone
from gitgate.graph.explain import Place


def cone_result(cone: Cone) -> shapes.Cone:
    return shapes.Cone(
        list(cone.selection.tests),
        cone.selection.everything,
        shapes.Place(str(cone.subject), cone.subject.path, cone.line or None),
        [_reached(place, chain) for place, chain in cone.dependencies.items()],
        [_reached(at, chain, cone.test_ids.get(at)) for at, chain in cone.dependents.items()],
        [shapes.Opaque(path, why) for path, why in cone.opaque.items()],
    )


def _reached(place: Place, chain: Chain, test: str | UnsetType | None = UNSET) -> shapes.Reached:
    links = [
        shapes.Link(
            link.user.id, link.used.id, link.kind, link.user.path or None, link.line or None
        )
        for link in chain
    ]
    return shapes.Reached(place.id, place.path or None, place.line or None, place.kind, links, test)
