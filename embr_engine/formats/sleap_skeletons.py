"""SLEAP's skeletons: graphs whose links are limbs or symmetries, in jsonpickle's notation.

The notation is only looked at. Nothing that it names is imported or called.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from embr_engine.imaging.skeleton import MAX_JOINTS, Skeleton

_LIMB, _SYMMETRY = 1, 2


class _Link(BaseModel):
    source: int
    target: int
    type: dict[str, Any]
    edge_insert_idx: int = 0


class _Graph(BaseModel):
    graph: dict[str, Any] = {}
    nodes: list[dict[str, int]] = Field(max_length=MAX_JOINTS)
    links: list[_Link] = []


def read_skeletons(metadata: Mapping[str, Any]) -> list[tuple[str, Skeleton | None]]:
    """Each with its name. A new project's has no joint yet. Raises ValueError."""
    try:
        names = dict(enumerate(node["name"] for node in metadata["nodes"]))
        graphs = [_Graph(**each.get("nx_graph", each)) for each in metadata["skeletons"]]
        return [(str(graph.graph.get("name", "")), _skeleton(graph, names)) for graph in graphs]
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"its skeleton is damaged ({error!r:.80})") from error


def _skeleton(graph: _Graph, names: Mapping[int, str]) -> Skeleton | None:
    if not (places := {node["id"]: place for place, node in enumerate(graph.nodes)}):
        return None
    joints, met, limbs = tuple(names[node["id"]] for node in graph.nodes), [], []
    pairs: list[tuple[int, int]] = []
    for link in graph.links:
        # A kind is spelled out once, and from then on goes by the order of its first use.
        if "py/reduce" in link.type:
            met.append(kind := link.type["py/reduce"][1]["py/tuple"][0])
        else:
            kind = dict(enumerate(met, 1)).get(link.type["py/id"], link.type["py/id"])
        ends = places[link.source], places[link.target]
        if kind == _LIMB:
            limbs.append((link.edge_insert_idx, ends))
        elif ends[0] != ends[1] and not any(set(ends) & set(pair) for pair in pairs):
            # It does not say which is which, but "left" and "L" sort before "right" and "R".
            pairs.append(ends if joints[ends[0]].lower() < joints[ends[1]].lower() else ends[::-1])
    ordered = tuple(ends for _, ends in sorted(limbs, key=lambda limb: limb[0]))
    skeleton = Skeleton(joints=joints, limbs=ordered)
    return skeleton.with_pairs(pairs) if pairs else skeleton


def skeleton_fields(skeletons: Mapping[str, Skeleton]) -> dict[str, Any]:
    """For the file's metadata."""
    nodes: list[dict[str, Any]] = []
    graphs = []
    for name, skeleton in skeletons.items():
        first, met, links = len(nodes), list[int](), []
        nodes += ({"name": joint, "weight": 1.0} for joint in skeleton.joints)
        pairs = [ends for pair in skeleton.side_pairs for ends in (pair, pair[::-1])]
        for kind, edges in ((_LIMB, skeleton.limbs), (_SYMMETRY, pairs)):
            for number, (start, end) in enumerate(edges):
                link: dict[str, Any] = {"edge_insert_idx": number} if kind == _LIMB else {}
                link |= {"key": 0, "source": first + start, "target": first + end}
                if kind in met:
                    link["type"] = {"py/id": met.index(kind) + 1}
                else:
                    made = [{"py/type": "sleap.skeleton.EdgeType"}, {"py/tuple": [kind]}]
                    link["type"] = {"py/reduce": made}
                    met.append(kind)
                links.append(link)
        graph = {"name": name, "num_edges_inserted": len(skeleton.limbs)}
        ids = [{"id": first + place} for place in range(len(skeleton.joints))]
        graphs.append(
            {"directed": True, "graph": graph, "links": links, "multigraph": True, "nodes": ids}
        )
    return {"skeletons": graphs, "nodes": nodes}
