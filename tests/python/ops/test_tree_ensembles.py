"""Tree ensembles, against a walk that follows the specification, and against ONNX Runtime."""

import operator
from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import frit
from graphs import one_node
from oracles import assert_outputs_match, onnx_runtime

FEATURES = 5
# Few numbers, so that rows tie with thresholds.
NUMBERS = [-np.inf, -3e38, -1.5, -1e-45, -0.0, 0.0, 1e-45, 0.1, 1.0, 1.0000001, 2.0, np.inf]
TESTS = [operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.ne]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
MEMBER = 6
AGGREGATES = {"AVERAGE": np.mean, "SUM": np.sum, "MIN": np.min, "MAX": np.max}


@dataclass
class Split:
    feature: int
    mode: int
    threshold: object
    missing: bool
    children: list

    def follow(self, row):
        x = float(row[self.feature])
        if np.isnan(x):
            return self.children[0 if self.missing else 1]
        holds = x in self.threshold if self.mode == MEMBER else TESTS[self.mode](x, self.threshold)
        return self.children[0 if holds else 1]


def random_tree(random, splits, modes, votes, dtype):
    """A leaf is a list of targets and weights."""
    if splits == 0:
        return votes()
    left = random.integers(splits)
    mode = random.choice(modes)
    numbers = np.array(NUMBERS, dtype).tolist()
    threshold = (
        random.choice(numbers, random.integers(6)).tolist()
        if mode == MEMBER
        else float(random.choice(numbers))
    )
    children = [random_tree(random, n, modes, votes, dtype) for n in [left, splits - 1 - left]]
    return Split(random.integers(FEATURES), mode, threshold, random.random() < 0.5, children)


def random_rows(count, dtype, numbers=(*NUMBERS, np.nan)):
    return np.random.default_rng(count).choice(numbers, (count, FEATURES)).astype(dtype)


def walked(trees, rows, targets, aggregate):
    totals = np.zeros((len(rows), targets))
    for row, total in zip(rows, totals, strict=True):
        votes = []
        for node in trees:
            while isinstance(node, Split):
                node = node.follow(row)
            votes += node
        for target in {target for target, _ in votes}:
            weights = [weight for each, weight in votes if each == target]
            total[target] = (
                sum(weights) / len(trees)
                if aggregate == "AVERAGE"
                else AGGREGATES[aggregate](weights)
            )
    return totals


def columns(names, rows):
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def old_attributes(trees, prefix):
    nodes, votes = [], []

    def add(tree, node, ids):
        own = next(ids)
        place = len(nodes)
        nodes.append((tree, own, 0, "LEAF", 0.0, 0, 0, 0))
        if isinstance(node, Split):
            children = [add(tree, child, ids) for child in node.children]
            nodes[place] = (
                tree,
                own,
                int(node.feature),
                MODES[node.mode],
                node.threshold,
                int(node.missing),
                *children,
            )
        else:
            votes.extend((tree, own, target, weight) for target, weight in node)
        return own

    for tree, root in enumerate(trees):
        add(tree, root, iter(range(10**6)))
    fields = [
        "treeids",
        "nodeids",
        "featureids",
        "modes",
        "values",
        "missing_value_tracks_true",
        "truenodeids",
        "falsenodeids",
    ]
    return columns([f"nodes_{name}" for name in fields], nodes) | columns(
        [prefix + name for name in ["treeids", "nodeids", "ids", "weights"]], votes
    )


def new_attributes(trees, dtype):
    nodes, leaves, members = [], [], []

    def add(node):
        if not isinstance(node, Split):
            leaves.extend(node)
            return len(leaves) - 1, 1
        place = len(nodes)
        nodes.append(None)
        if node.mode == MEMBER:
            members.extend([*node.threshold, np.nan])
        threshold = 0 if node.mode == MEMBER else node.threshold
        branches = [entry for child in node.children for entry in add(child)]
        nodes[place] = (int(node.feature), node.mode, threshold, int(node.missing), *branches)
        return place, 0

    roots = [add(tree)[0] for tree in trees]
    fields = [
        "featureids",
        "modes",
        "splits",
        "missing_value_tracks_true",
        "truenodeids",
        "trueleafs",
        "falsenodeids",
        "falseleafs",
    ]
    attributes = columns([f"nodes_{name}" for name in fields], nodes) | columns(
        ["leaf_targetids", "leaf_weights"], leaves
    )
    attributes |= {"tree_roots": roots, "membership_values": members}
    for name in ["nodes_modes", "nodes_splits", "leaf_weights", "membership_values"]:
        attributes[name] = numpy_helper.from_array(
            np.array(attributes[name], np.uint8 if name == "nodes_modes" else dtype)
        )
    return attributes


def model_of(op, dtype="float32", outputs=1, **attributes):
    opset = 5 if op == "TreeEnsemble" else 3
    return one_node(f"ai.onnx.ml.{op}", [np.zeros((1, 1), dtype)], outputs, opset, **attributes)


def voter(random, targets, most=1):
    """Weights are eighths, so that sums are exact."""
    return lambda: [
        (int(random.choice(targets)), random.integers(-40, 40) / 8)
        for _ in range(most if most == 1 else random.integers(most + 1))
    ]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("aggregate", AGGREGATES)
@pytest.mark.parametrize("mixes_targets", [False, True])
def test_the_new_form_decides_as_specified(mixes_targets, aggregate, dtype):
    random = np.random.default_rng(len(aggregate))
    trees = [
        random_tree(
            random, splits, range(7), voter(random, range(3) if mixes_targets else [i % 3]), dtype
        )
        for i, splits in enumerate([1, 2, 7, 30, 80, 81, 300] * 3)
    ]
    number = list(AGGREGATES).index(aggregate)
    file = model_of(
        "TreeEnsemble",
        dtype,
        n_targets=4,
        aggregate_function=number,
        **new_attributes(trees, dtype),
    )
    models = [frit.load(file), frit.load(frit.load_graph(file).to_bytes(), threads=1)]
    for count in [0, 1, 11, 12, 64, 75, 333]:
        rows = random_rows(count, dtype)
        for model in models:
            expected = walked(trees, rows, 4, aggregate).astype(dtype)
            assert_outputs_match(model.run({"x0": rows}), {"y0": expected})


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_the_old_form_decides_as_specified(aggregate, device):
    random = np.random.default_rng(1)
    trees = [
        random_tree(random, splits, range(6), voter(random, range(3), 3), "float32")
        for splits in [0, 1, 20, 200] * 5
    ]
    file = model_of(
        "TreeEnsembleRegressor",
        n_targets=3,
        aggregate_function=aggregate,
        base_values=[1.0, 2.0, 3.0],
        **old_attributes(trees, "target_"),
    )
    model = frit.load(file, device=device)
    for count in [3, 200]:
        rows = random_rows(count, "float32")
        expected = walked(trees, rows, 3, aggregate) + np.array([1, 2, 3])
        assert_outputs_match(model.run({"x0": rows}), {"y0": expected.astype(np.float32)})


@pytest.mark.parametrize("mode", range(6))
def test_a_float64_threshold_is_not_rounded_to_the_rows_dtype(mode):
    thresholds = [0.1, 1e-60, -1e-60, 1e300, -1e300, np.nan]
    trees = [Split(0, mode, t, False, [[(i, 1.0)], [(i, 2.0)]]) for i, t in enumerate(thresholds)]
    attributes = old_attributes(trees, "target_")
    attributes["nodes_values_as_tensor"] = numpy_helper.from_array(
        np.array(attributes.pop("nodes_values"))
    )
    rows = random_rows(100, "float32")
    (y,) = (
        frit.load(model_of("TreeEnsembleRegressor", n_targets=6, **attributes))
        .run({"x0": rows})
        .values()
    )
    np.testing.assert_array_equal(y, walked(trees, rows, 6, "SUM"))


@pytest.mark.parametrize(("count", "splits"), [(50, 400), (901, 10)])
def test_a_rows_result_does_not_depend_on_the_batch_or_the_threads(count, splits):
    random = np.random.default_rng(2)
    trees = [
        random_tree(random, splits, [0], lambda: [(0, random.random())], "float32")
        for _ in range(count)
    ]
    file = model_of("TreeEnsembleRegressor", n_targets=1, **old_attributes(trees, "target_"))
    rows = random_rows(3000, "float32")
    expected = frit.load(file, threads=1).run({"x0": rows})["y0"]
    model = frit.load(file, threads=3)
    for parts in [1, 40, 500]:
        results = [model.run({"x0": part})["y0"] for part in np.split(rows, parts)]
        np.testing.assert_array_equal(np.concatenate(results), expected)


@pytest.mark.parametrize(
    ("labels", "voted", "least", "attributes"),
    [
        (2, [0], 0, {}),
        (2, [0], -1, {}),
        (2, [0], -1, {"post_transform": "LOGISTIC"}),
        (2, [0], -1, {"post_transform": "LOGISTIC", "base_values": [0.3]}),
        (3, [0, 1, 2], 0, {}),
        (3, [0, 1, 2], -1, {"post_transform": "SOFTMAX", "base_values": [0.1, 0.2, 0.3]}),
        (3, [0, 1, 2], -1, {"post_transform": "LOGISTIC"}),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_a_classifier_gives_what_onnx_runtime_gives(labels, voted, least, attributes, dtype):
    random = np.random.default_rng(3)
    votes = lambda: [(target, random.uniform(least, 1) / 9) for target in voted]  # noqa: E731
    trees = [random_tree(random, 15, [0, 1], votes, "float32") for _ in range(9)]
    file = model_of(
        "TreeEnsembleClassifier",
        dtype,
        2,
        classlabels_strings=[*"cab"][:labels],
        **attributes,
        **old_attributes(trees, "class_"),
    )
    inputs = {"x0": random_rows(100, dtype, [-2, -1, 0, 1, 2, 3])}
    assert_outputs_match(frit.load(file).run(inputs), onnx_runtime(file)(inputs))


def test_with_one_target_only_a_leafs_first_vote_counts():
    trees = [Split(0, 0, 0.5, False, [[(0, 3.0), (0, 3.0)], [(0, 1.0), (0, 8.0)]])]
    file = model_of("TreeEnsembleRegressor", n_targets=1, **old_attributes(trees, "target_"))
    inputs = {"x0": np.float32([[0], [1]])}
    assert_outputs_match(frit.load(file).run(inputs), onnx_runtime(file)(inputs))


def chain(length, **changes):
    """A tree of the new form in which each node's branches both lead to the next node."""
    after = [*range(1, length), 0]
    ends = [0] * (length - 1) + [1]
    tensors = {
        "nodes_modes": np.zeros(length, np.uint8),
        "nodes_splits": np.zeros(length, np.float32),
        "leaf_weights": np.ones(1, np.float32),
    }
    attributes = {name: numpy_helper.from_array(array) for name, array in tensors.items()}
    attributes |= {
        "nodes_truenodeids": after,
        "nodes_falsenodeids": after,
        "nodes_trueleafs": ends,
        "nodes_falseleafs": ends,
    }
    attributes |= {
        "nodes_featureids": [0] * length,
        "leaf_targetids": [0],
        "tree_roots": [0, 0],
        "n_targets": 1,
    }
    return model_of("TreeEnsemble", **attributes | changes)


def test_shared_nodes_and_a_long_chain_cost_no_more_than_their_description():
    """The tree has 2^100000 paths."""
    assert (
        frit.load(chain(100_000)).run({"x0": random_rows(20, "float32")})["y0"].tolist()
        == [[2]] * 20
    )


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"nodes_truenodeids": [1, 0, 0]}, "cycle"),
        ({"nodes_trueleafs": [0, 0, 0]}, "cycle"),
        ({"nodes_truenodeids": [3, 2, 0]}, "node 3, which is out of range"),
        ({"nodes_falsenodeids": [1, 2, -1]}, "leaf -1, which is out of range"),
        ({"tree_roots": [7]}, "node 7, which is out of range"),
        ({"nodes_featureids": [0, -1, 0]}, "feature -1, which is out of range"),
        ({"nodes_featureids": [0, 0]}, "2 entries in nodes_featureids"),
        ({"leaf_targetids": [1]}, "target 1, which is out of range"),
        ({"n_targets": 0}, "0 targets"),
        ({"aggregate_function": 4}, "aggregate_function"),
        ({"nodes_modes": numpy_helper.from_array(np.full(3, MEMBER, np.uint8))}, "needs a set"),
        ({"nodes_modes": numpy_helper.from_array(np.full(3, 7, np.uint8))}, "unknown mode"),
    ],
)
def test_a_malformed_tree_of_the_new_form_is_refused(changes, problem):
    with pytest.raises(frit.ModelError, match=problem):
        frit.load(chain(3, **changes))


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        ({"nodes_truenodeids": [5, 0, 0]}, "node 5 of tree 0, which is out of range"),
        ({"nodes_nodeids": [0, 1, 1]}, "node 1 twice"),
        ({"target_treeids": [0, 1]}, "of tree 1, which is out of range"),
        ({"nodes_modes": ["BRANCH_UP", "LEAF", "LEAF"]}, "unknown mode"),
    ],
)
def test_a_malformed_tree_of_the_old_form_is_refused(changes, problem):
    attributes = old_attributes([Split(0, 0, 0.0, False, [[(0, 1.0)], [(0, 2.0)]])], "target_")
    with pytest.raises(frit.ModelError, match=problem):
        frit.load(model_of("TreeEnsembleRegressor", n_targets=1, **attributes | changes))


def test_a_feature_past_the_inputs_columns_is_refused():
    file = chain(3, nodes_featureids=[0, FEATURES, 0])
    with pytest.raises(frit.InputError, match=f"a column for feature {FEATURES}"):
        frit.load(file).run({"x0": random_rows(1, "float32")})
    fixed = onnx.load_from_string(file)
    fixed.graph.input[0].type.tensor_type.shape.dim[1].dim_value = FEATURES
    with pytest.raises(frit.ModelError, match=f"a column for feature {FEATURES}"):
        frit.load(fixed)
