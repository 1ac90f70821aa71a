"""What ONNX files hold besides nodes: sparse and external data, quirks, and what Frit lacks."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import frit
from graphs import parse
from nested_graphs import whole

X = whole(2, 3)
DENSE = np.float32([[0, 5, 0], [0, 0, 7]])


def proto(text, opset=20):
    return onnx.load_from_string(parse(text, opset))


def of_x(nodes, opset=20):
    return proto(f"(float[2, 3] x) => (float[] y) {{ {nodes} }}", opset)


def run(model):
    return frit.load(model.SerializeToString()).run({"x": X})["y"]


def with_sparse(place, indices, values=(5, 7), shape=DENSE.shape):
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(np.float32(values), "w"),
        numpy_helper.from_array(np.int64(indices)),
        shape,
    )
    model = of_x("y = Add(x, w)")
    if place == "initializer":
        model.graph.sparse_initializer.append(sparse)
    else:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
    return model


@pytest.mark.parametrize("place", ["initializer", "constant"])
def test_a_sparse_tensor_is_zero_elsewhere(place):
    assert_array_equal(run(with_sparse(place, [1, 5])), X + DENSE)
    assert_array_equal(run(with_sparse(place, [[0, 1], [1, 2]])), X + DENSE)
    assert_array_equal(run(with_sparse(place, [], values=[])), X)


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 3], [1, 0]], [1], [[0], [1]]])
def test_a_sparse_tensor_with_wrong_indices_is_refused(indices):
    with pytest.raises(frit.ModelError, match="sparse tensor 'w'"):
        run(with_sparse("initializer", indices))


def test_a_sparse_tensor_cannot_claim_all_memory():
    with pytest.raises(frit.ResourceError, match="2 GB"):
        run(with_sparse("initializer", [1, 5], shape=[2**20, 2**20]))


def external(name, dtype, shape, **entries):
    tensor = TensorProto(name=name, data_type=dtype, dims=shape, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": "data.bin", **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def save_with_data_from(offset, model, folder):
    """Gives the model's Constant and its branch's initializer data at `offset` and after."""
    constant, branch = model.graph.node[0], model.graph.node[2].attribute[0].g
    constant.attribute[0].t.CopyFrom(external("", TensorProto.FLOAT, [3], offset=offset, length=12))
    branch.initializer.append(external("w", TensorProto.FLOAT, [3], offset=offset + 12))
    with (folder / "data.bin").open("wb") as data:
        data.seek(offset)
        data.write(DENSE.tobytes())
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


INNER_DATA = """k = Constant<value = float {0}>()
    yes = Constant<value = bool {1}>()
    y = If(yes) <then_branch = g () => (float[] a) { a = Sub(k, w) },
                 else_branch = g () => (float[] b) { b = Neg(k) }>"""


def test_attributes_and_bodies_may_have_external_data(tmp_path):
    model = frit.load(save_with_data_from(64, of_x(INNER_DATA), tmp_path))
    assert_array_equal(model.run({"x": X})["y"], DENSE[0] - DENSE[1])


@pytest.mark.full
def test_external_data_may_exceed_four_gigabytes_and_one_tensor_two(tmp_path):
    rows, offset = 2**19 + 1, 2**32 + 64
    model = proto(f"""(int64[n] i) => (float[] y, float[] z) {{
        {INNER_DATA}
        z = Gather(table, i)
    }}""")
    # The table ends with the only bytes that are written, so the file takes no room.
    start = offset + DENSE.nbytes - rows * 4096
    model.graph.initializer.append(external("table", TensorProto.FLOAT, [rows, 1024], offset=start))
    outputs = frit.load(save_with_data_from(offset, model, tmp_path)).run({"i": np.int64([0, -1])})
    assert_array_equal(outputs["y"], DENSE[0] - DENSE[1])
    assert_array_equal(outputs["z"].ravel(), np.pad(DENSE.ravel(), (2042, 0)))


def test_attributes_need_no_type():
    model = of_x(
        """k = Constant<value = float {2}>()
        a = LeakyRelu<alpha = 0.5>(x)
        b = Transpose<perm = [1, 0]>(a)
        c = Concat<axis = 1>(b, b)
        d = Gelu<approximate = "tanh">(c)
        yes = Constant<value = bool {1}>()
        y = If(yes) <then_branch = g () => (float[] p) { p = Mul(d, k) },
                     else_branch = g () => (float[] q) { q = Neg(d) }>"""
    )
    expected = run(model)
    for node in model.graph.node:
        for attribute in node.attribute:
            attribute.ClearField("type")
        node.attribute.append(helper.make_attribute("__private", 1))
    assert_array_equal(run(model), expected)


def test_the_highest_import_counts_and_unused_ones_do_not():
    model = of_x("y = Softmax<axis = 0>(x)", opset=13)
    expected = run(model)
    for domain, version in [("ai.onnx", 11), ("", 9), ("ai.onnx.ml", 3), ("com.example", 99)]:
        model.opset_import.add(domain=domain, version=version)
    assert_array_equal(run(model), expected)


def test_only_the_default_domains_operators_need_its_opset():
    ones, negated = of_x("y = frit.OnesLike(x)"), of_x("y = Neg(x)")
    for model in [ones, negated]:
        model.opset_import[0].CopyFrom(helper.make_opsetid("frit", 1))
    assert_array_equal(run(ones), np.ones_like(X))
    with pytest.raises(frit.ModelError, match="opset"):
        run(negated)


def test_what_no_output_needs_may_be_unsupported():
    model = of_x("""label = Constant<value_string = "cat">()
        text = Cast<to = 8>(x)
        both = StringConcat(text, names)
        yes = Constant<value = bool {1}>()
        y = If(yes) <then_branch = g () => (float[] a) { tiny = Cast<to = 17>(x) a = Neg(x) },
                     else_branch = g () => (float[] b) { b = Abs(x) }>""")
    model.graph.initializer.append(helper.make_tensor("names", TensorProto.STRING, [1], [b"a"]))
    model.graph.input.append(helper.make_tensor_value_info("names", TensorProto.STRING, [1]))
    assert_array_equal(run(model), -X)


def test_the_later_of_two_initializers_counts():
    model = of_x("y = Add(x, w)")
    model.graph.initializer.extend(numpy_helper.from_array(w, "w") for w in [X, DENSE])
    assert_array_equal(run(model), X + DENSE)


def test_a_value_may_be_several_outputs():
    model = proto("""(float[n, 3] x) => (float[] y, float[] y, float[] z, float[] x) {
        y = Neg(x)
        z = Identity(y)
    }""")
    contents = model.SerializeToString()
    for loaded in [frit.load(contents), frit.load(frit.load_graph(contents).to_bytes())]:
        outputs = loaded.run({"x": X})
        assert list(outputs) == ["y", "z", "x"]
        assert_array_equal(list(outputs.values()), [-X, -X, X])


def test_every_missing_piece_is_listed_once_with_its_first_user():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 99, "other": 3, "local": 1]>
        main (seq(seq(float[2])) lists, bool maybe) => (complex64[2] wave, float[] y) {
            [first] a = Frobnicate(lists)
            [second] b = Frobnicate(a, roots)
            [encode] c = other.Encode(b)
            [call] wave = local.F(c)
            y = If(maybe) <then_branch = g () => (float[] p) { [wide] p = Cast<to = 15>(c) },
                           else_branch = g () => (float[] q) { [inner] q = Twiddle(c) }>
        }
        <domain: "local", opset_import: ["": 20]>
        F (x) => (y) {
            [decode] image = ImageDecoder(x)
            [fill] y = ConstantOfShape<value = complex128[1] {0, 0}>(image)
        }""")
    model.graph.initializer.append(helper.make_tensor("roots", TensorProto.COMPLEX64, [1], [1j]))
    with pytest.raises(frit.UnsupportedError) as caught:
        frit.load(model.SerializeToString())
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "values of the type sequence of sequence, in input 'lists'",
        "the dtype complex64, in tensor 'roots'",
        "opset 99 (it reads 1 to 29), in node 'first' (Frobnicate)",
        "the operator Frobnicate, in node 'first' (Frobnicate)",
        "the domain 'other', in node 'encode' (Encode)",
        "the operator other.Encode, in node 'encode' (Encode)",
        "the operator ImageDecoder, in node 'call/decode' (ImageDecoder)",
        "the dtype complex128, in node 'call/fill' (ConstantOfShape)",
        "the operator Twiddle, in node 'inner' (Twiddle)",
    ]
