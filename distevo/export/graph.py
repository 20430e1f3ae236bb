"""An ONNX graph, in float64: large exponents would amplify float32's rounding."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from distevo.data.categories import UNSEEN, loose_keys
from distevo.data.spelling import tidy
from distevo.export.description import Description
from distevo.export.program import Call, Expression, Sum, program_of
from distevo.export.spellings import exact_pattern, loose_pattern

_OPSET, _OPSET_WITH_TEXT = 17, 20
_OPERATORS = {
    "minus": "Sub",
    "times": "Mul",
    "exp": "Exp",
    "log": "Log",
    "pow": "Pow",
    "clip": "Clip",
    "at_least": "Max",
    "at_most": "Min",
}


class _Graph:
    """Every value between the cells and the results has the shape (rows, 1)."""

    def __init__(self, model: Description) -> None:
        self.nodes: list[Any] = []
        self.values: dict[str, str] = {}
        """The tensor of each cell and step."""
        self._model = model
        self.axis = self.constant([1], np.int64)
        shapes = [self.node("Shape", column) for column in list(model.columns)[:1]] or [self.axis]
        one = numpy_helper.from_array(np.ones(1))
        shape = self.node("Concat", *shapes, self.axis, axis=0)
        self._ones = self.node("ConstantOfShape", shape, value=one)

    def node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}{len(self.nodes)}"
        while name in self._model.columns:
            name += "_"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, dtype: Any = np.float64) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def number_cell(self, column: str) -> str:
        value = self.node("Unsqueeze", column, self.axis)
        for mark in self._model.missing_numbers:
            is_marked = self.node("Equal", value, self.constant(mark))
            value = self.node("Where", is_marked, self.constant(np.nan), value)
        return value

    def category_cell(self, column: str, levels: Sequence[str], tested: set[int]) -> str:
        """The position of each level that is `tested` for, NaN if missing, and else -1."""
        text, keys = self.node("Unsqueeze", column, self.axis), loose_keys(levels)
        missing = [word for word in self._model.missing_words if word not in levels]
        # Where several patterns match, the last decides.
        patterns = [
            (exact_pattern(tidy(levels[place])) if key is None else loose_pattern(key), place)
            for place, key in enumerate(keys)
            if place in tested
        ]
        value = self.constant(UNSEEN)
        for pattern, code in [*patterns, (exact_pattern(*missing), np.nan)]:
            matches = self.node("RegexFullMatch", text, pattern=pattern)
            value = self.node("Where", matches, self.constant(code), value)
        return value

    def compute(self, expression: Expression) -> str:
        match expression:
            case Sum(bias, terms):
                sources = self.node(
                    "Concat", self._ones, *(self.compute(x) for _, x in terms), axis=1
                )
                return self.node(
                    "MatMul", sources, self.constant([[bias], *([w] for w, _ in terms)])
                )
            case Call(function, arguments):
                return self._call(function, *map(self.compute, arguments))
            case str():
                return self.values[expression]
        return self.constant(expression)

    def _call(self, function: str, value: str, *others: str) -> str:
        match function:
            case "fill":
                return self.node("Where", self.node("IsNaN", value), *others, value)
            case "exceeds":
                return self.node(
                    "Cast", self.node("Greater", value, *others), to=TensorProto.DOUBLE
                )
            case "is_missing":
                return self.node("Cast", self.node("IsNaN", value), to=TensorProto.DOUBLE)
            case "clip_outside":
                least, most, low, high = others
                tests = self.node("Greater", value, least), self.node("Less", value, most)
                clipped = self.node("Clip", value, low, high)
                return self.node("Where", self.node("And", *tests), value, clipped)
            case "equals":
                flag = self.node("Cast", self.node("Equal", value, *others), to=TensorProto.DOUBLE)
                return self.node("Where", self.node("IsNaN", value), value, flag)
            case "log_ratio":
                return self.node("Log", self.node("Div", value, *others))
            case "sigmoid":
                # The operator in onnxruntime loses the small values that a large weight needs.
                power = self.node("Exp", value)
                return self.node("Div", power, self.node("Add", power, self._ones))
        return self.node(_OPERATORS[function], value, *others)


def _tensor(name: str, is_text: bool, *shape: int) -> Any:
    kind = TensorProto.STRING if is_text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, kind, ["rows", *shape])


def onnx_model(model: Description) -> ModelProto:
    program, graph = program_of(model), _Graph(model)
    for place, (cell, (column, levels)) in enumerate(
        zip(program.cells, model.columns.items(), strict=True)
    ):
        tested = {entry.level for entry in model.inputs if entry.column == place}
        is_numeric = levels is None
        graph.values[cell] = (
            graph.number_cell(column)
            if is_numeric
            else graph.category_cell(column, levels or (), tested)
        )
    for name, expression in program.steps.items():
        graph.values[name] = graph.compute(expression)
    results = [graph.compute(Sum(r, ()) if isinstance(r, float) else r) for r in program.results]
    if model.classes:
        scores = graph.node("Concat", *results, axis=1)
        best = graph.node("ArgMax", scores, axis=1, keepdims=0)
        labels = graph.constant(model.classes, object)
        outputs = [
            _tensor(graph.node("Gather", labels, best, name="prediction"), True),
            _tensor(graph.node("Softmax", scores, name="probabilities"), False, len(results)),
        ]
    else:
        outputs = [_tensor(graph.node("Squeeze", *results, graph.axis, name="prediction"), False)]
    inputs = [_tensor(column, levels is not None) for column, levels in model.columns.items()]
    proto = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "distevo", inputs, outputs),
        opset_imports=[
            helper.make_opsetid("", _OPSET_WITH_TEXT if any(model.columns.values()) else _OPSET)
        ],
        producer_name="distevo",
        producer_version=version("distevo"),
    )
    helper.set_model_props(proto, {"target": model.target, "classes": json.dumps(model.classes)})
    return proto
