"""A plain dense network in ONNX as a policy."""

import dataclasses
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

from controllers.errors import BadInput, MissingTool
from controllers.files import read_bytes
from controllers.importers.archives import MAX_UNPACKED_BYTES
from controllers.importers.framing import framed, results_frame, task_of, unknown_limits
from controllers.importers.network import Network
from controllers.importers.options import ImportOptions
from controllers.policies import Floats, Policy
from controllers.tasks.task import Frame

OPTIONS = ("task", "ranges", "output_ranges", "actions", "period", "variable")
_RESHAPES = ("Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze")
_CHOICES = ("ArgMax", "Softmax", "LogSoftmax")
_FLOAT_TYPES = (1, 11)


def import_onnx(path: Path, options: ImportOptions) -> Policy:
    if not importlib.util.find_spec("onnx"):
        raise MissingTool("reading ONNX needs this project's onnx extra; or run: pip install onnx")
    import onnx
    from google.protobuf.message import DecodeError

    try:
        graph = _Graph(
            onnx.load_model_from_string(read_bytes(path, MAX_UNPACKED_BYTES)).graph, path
        )
    except DecodeError as error:
        raise BadInput(f"it is not an ONNX model: {error}") from None
    width, nodes = graph.chain(options.variable)
    discrete = False
    while nodes and nodes[-1].op_type in (*_CHOICES, *_RESHAPES, "Cast"):
        discrete |= nodes.pop().op_type in _CHOICES
    network = Network(width)
    for node in nodes:
        graph.apply(node, network)

    task = task_of(options, width)
    own = Frame((), actions=tuple(f"action{k}" for k in range(network.width))) if discrete else None
    if discrete and options.output_ranges:
        raise BadInput("it ends in a choice among actions, so it takes no --output-ranges")
    results = results_frame(options, task, network.width, own)
    policy = framed(network.policy, unknown_limits(width), results, task, options)
    return dataclasses.replace(policy, notes=f"From {path.name}. {policy.notes}")


class _Graph:
    def __init__(self, graph: Any, path: Path) -> None:
        self._graph, self._folder = graph, path.parent
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}

    def _constant(self, name: str) -> Floats | None:
        from onnx import checker, numpy_helper

        if name in self._stored:
            try:
                return numpy_helper.to_array(self._stored[name], str(self._folder)).astype(float)
            except (checker.ValidationError, OSError) as error:
                raise BadInput(
                    f"its weights are in another file, which cannot be read: {error}"
                ) from None
        node = self._makers.get(name)
        if node is not None and node.op_type == "Constant":
            [value] = _attributes(node).values()
            return np.array(
                numpy_helper.to_array(value) if hasattr(value, "dims") else value, float
            )
        if node is not None and node.op_type == "Identity" and node.input[0] in self._stored:
            return self._constant(node.input[0])
        return None

    def chain(self, output: str | None) -> tuple[int, list[Any]]:
        """The input's width, and the nodes from it to the output."""
        names = [each.name for each in self._graph.output]
        if output not in names and (output is not None or len(names) != 1):
            raise BadInput(f"its outputs are {names}; name the action with --variable")
        value, nodes = output or names[0], list[Any]()
        while (node := self._makers.get(value)) is not None and len(nodes) <= len(self._makers):
            operands = node.input[:1] if node.op_type in _RESHAPES else filter(None, node.input)
            varying = [name for name in operands if self._constant(name) is None]
            if len(varying) != 1 or node.domain not in ("", "ai.onnx"):
                raise BadInput(f"its {node.op_type} node is not a step of a plain dense network")
            nodes.append(node)
            [value] = varying
        [given] = (each for each in self._graph.input if each.name == value)
        *lead, width = (each.dim_value for each in given.type.tensor_type.shape.dim)
        if any(size > 1 for size in lead[1:]):
            raise BadInput(f"its input has the shape {[*lead, width]}, and not that of a vector")
        return width, nodes[::-1]

    def apply(self, node: Any, network: Network) -> None:
        operands = [self._constant(name) if name else None for name in node.input]
        first, second, third = (*operands, None, None)[:3]
        attributes = _attributes(node)
        match node.op_type:
            case "Gemm" if second is not None and not attributes.get("transA"):
                weights = attributes.get("alpha", 1) * (
                    second if attributes.get("transB") else second.T
                )
                network.affine(
                    weights, None if third is None else attributes.get("beta", 1) * third
                )
            case "MatMul" if second is not None:
                network.affine(second.T, None)
            case "Add" | "Mul" if (constant := first if second is None else second) is not None:
                network.scale(*((1.0, constant) if node.op_type == "Add" else (constant, 0.0)))
            case "Sub" if second is not None:
                network.scale(1.0, -second)
            case "Sub" if first is not None:
                network.scale(-1.0, first)
            case "Div" if second is not None and second.all():
                network.scale(1 / second, 0.0)
            case "Relu" | "Tanh":
                network.activate(node.op_type.lower())
            case "Clip":
                low = attributes.get("min", -np.inf) if second is None else second
                network.clip(low, attributes.get("max", np.inf) if third is None else third)
            case "Cast" if attributes["to"] in _FLOAT_TYPES:
                pass
            case kind if kind not in _RESHAPES:
                raise BadInput(
                    f"its {kind} node is not supported; dense layers, Relu, Tanh and Clip are"
                )


def _attributes(node: Any) -> dict[str, Any]:
    from onnx import helper

    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
