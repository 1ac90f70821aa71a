"""Sessions of ONNX Runtime that have Frit's execution provider."""

import onnxruntime

import frit.provider


def open_session(model, threads=0, entries=(), optimize=True, **provider_options):
    frit.provider.register()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for key, value in {"session.record_ep_graph_assignment_info": "1", **dict(entries)}.items():
        options.add_session_config_entry(key, value)
    providers = [(frit.provider.NAME, provider_options), "CPUExecutionProvider"]
    # Python's session would hide a failure by starting again without the provider.
    return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)


def run(session, inputs):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def parts_of(session):
    """The operators of each part that Frit has claimed."""
    return sorted(
        sorted(node.op_type for node in part.get_nodes())
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name == frit.provider.NAME
    )


def left_to_onnx_runtime(session):
    """ONNX Runtime also lists the nodes in the bodies of a node that Frit has claimed."""
    return sorted(
        node.op_type
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name != frit.provider.NAME
        for node in part.get_nodes()
    )
