"""Renders exports under each of TRL's tool-calling templates, and parses the calls back out.

It runs in the environment of the peer `trl`, and prints what it found as JSON.
"""

import ast
import json
import re
import sys
from contextlib import suppress
from os.path import commonprefix
from pathlib import Path
from unittest.mock import MagicMock

import datasets
from jinja2 import TemplateError
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

# TRL imports PyTorch beside its templates, and does not use it for them.
sys.modules["torch"] = MagicMock(Tensor=type("Tensor", (), {}))
from trl import chat_template_utils as templates  # noqa: E402

del sys.modules["torch"]


def tokenizer_for(path):
    """Only text is rendered, so no model's vocabulary is needed."""
    empty = Tokenizer(models.BPE())
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=empty, bos_token="", eos_token="")
    tokenizer.chat_template = path.read_text(encoding="utf-8")
    return tokenizer


def calls_of(message):
    called = (call["function"] for call in message.get("tool_calls") or ())
    return [[call["name"], call["arguments"]] for call in called]


def _as_python(text):
    names = {"true": True, "false": False, "null": None}

    class Constants(ast.NodeTransformer):
        def visit_Name(self, node):
            return ast.Constant(names[node.id]) if node.id in names else node

    return Constants().visit(ast.parse(text, mode="eval").body)


def _value(text, schema):
    return text if schema.get("type") == "string" else ast.literal_eval(_as_python(text))


def _tagged(name, body, argument, tools):
    (schema,) = (each["function"] for each in tools if each["function"]["name"] == name)
    properties = schema["parameters"]["properties"]
    found = re.findall(argument, body, re.S)
    return [name, {key: _value(text, properties[key]) for key, text in found}]


def own_parse(text, tools):
    """For the templates that TRL has no parser for, and for one whose lists its parser misreads."""
    if found := re.search(r'invoke name="(\w+)">(.*)', text, re.S):
        return _tagged(*found.groups(), r'parameter name="(\w+)"[^>]*>(.*?)</', tools)
    if found := re.search(r"<function=(\w+)>(.*)", text, re.S):
        return _tagged(*found.groups(), r"<parameter=(\w+)>\n(.*?)\n</parameter>", tools)
    if found := re.search(r"\[TOOL_CALLS\](\w+)\[ARGS\](.*)", text, re.S):
        return [found[1], json.loads(found[2])]
    if found := re.search(r"invoke_tool_json\|>(.*?)<\|end_message", text, re.S):
        return list(json.loads(found[1]).values())
    call = _as_python(re.search(r"<function_calls>(.*)</function_calls>", text, re.S)[1])
    return [call.func.id, {each.arg: ast.literal_eval(each.value) for each in call.keywords}]


def fault_in(tokenizer, row, reply):
    tools = json.loads(row["tools"]) or None
    options = {"tools": tools, "tokenize": False}
    try:
        before = tokenizer.apply_chat_template(row["prompt"], add_generation_prompt=True, **options)
        whole = tokenizer.apply_chat_template([*row["prompt"], reply], **options)
    except (TemplateError, TypeError) as error:
        return f"raised: {error}"
    start = len(commonprefix([before, whole]))  # noqa: RUF071
    if not calls_of(reply):
        return None if reply["content"].strip() in whole[start - 200 :] else "lost the text"
    if getattr(tokenizer, "response_template", None) is None:
        parsed = [own_parse(whole[start:], tools)]
    else:
        # One template never closes a turn between two calls, so earlier ones come back too.
        message = tokenizer.parse_response(whole[start:], prefix=whole[:start], tools=tools)
        parsed = calls_of(message)[-1:]
    return None if parsed == calls_of(reply) else f"made {parsed} of {calls_of(reply)}"


def main(files):
    rows = [row for f in files for row in datasets.load_dataset("json", data_files=f)["train"]]
    saved = [json.loads(line) for file in files for line in Path(file).read_text().splitlines()]
    sides = ("completion", "chosen", "rejected")
    replies = [(row, row[side][0]) for row in rows for side in sides if side in row]
    faults = {}
    for path in sorted(templates._CHAT_TEMPLATES_DIR.glob("*.jinja")):
        tokenizer = tokenizer_for(path)
        if not templates.supports_tool_calling(tokenizer):
            continue
        if path.stem.startswith("diffusion_gemma"):
            tokenizer.response_template = templates.gemma4_template
        elif not path.stem.startswith("qwen3_coder_v2"):
            with suppress(ValueError):
                templates.add_response_schema(tokenizer)
        faults[path.stem] = sorted({fault_in(tokenizer, *each) for each in replies} - {None})
    print(json.dumps({"is_loaded_as_saved": rows == saved, "faults": faults}))


main(sys.argv[1:])
