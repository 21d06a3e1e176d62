"""Has a real SDK or instrumentation write a log of one two-turn conversation.

It runs as its own process, since instrumentations patch their library for good.
"""

import json
import os
import sys
from pathlib import Path

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from support.shop import ORDERS

TURNS = ("Refund A1.", "Now refund B2.")


def get_order(order_id: str) -> dict:
    """Look up an order."""
    return ORDERS[order_id]


def refund(order_id: str, amount: float) -> str:
    """Pay back."""
    return "Refunded."


def by_hand(url):
    """Gives each request with its response."""
    import openai

    client, messages, pairs = openai.OpenAI(base_url=url, api_key="none"), [], []
    for text in TURNS:
        messages.append({"role": "user", "content": text})
        while messages[-1]["role"] != "assistant":
            response = client.chat.completions.create(model="m", messages=messages)
            pairs.append(
                {
                    "request": {"model": "m", "messages": list(messages)},
                    "response": response.model_dump(),
                }
            )
            messages.append(response.choices[0].message.model_dump())
            for call in response.choices[0].message.tool_calls or ():
                result = globals()[call.function.name](**json.loads(call.function.arguments))
                messages.append(
                    {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
                )
    return pairs


def by_langgraph(url, *callbacks):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    model = ChatOpenAI(model="m", base_url=url, api_key="none")
    graph = create_agent(model, [get_order, refund], checkpointer=InMemorySaver())
    for text in TURNS:
        settings = {"configurable": {"thread_id": "T1"}, "callbacks": list(callbacks)}
        graph.invoke({"messages": [("user", text)]}, settings)


def langsmith_runs(url):
    from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

    # With the form of messages that LangSmith's own tracer asks for.
    by_langgraph(url, collector := RunCollectorCallbackHandler(_schema_format="original+chat"))
    runs = list(collector.traced_runs)
    for run in runs:
        runs += run.child_runs
    return [json.loads(run.model_dump_json(fallback=str)) for run in runs]


def spans(kind, url):
    provider, memory = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(memory))
    if kind.startswith("otel"):
        from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

        OpenAIInstrumentor().instrument(tracer_provider=provider)
        by_hand(url)
    elif kind == "openinference-openai":
        from openinference.instrumentation.openai import OpenAIInstrumentor

        OpenAIInstrumentor().instrument(tracer_provider=provider)
        by_hand(url)
    elif kind.startswith("openinference"):
        from openinference.instrumentation.langchain import LangChainInstrumentor

        LangChainInstrumentor().instrument(tracer_provider=provider)
        by_langgraph(url)
    else:
        from langfuse import Langfuse
        from langfuse.langchain import CallbackHandler

        keys = {"public_key": "pk", "secret_key": "sk", "base_url": url}
        Langfuse(**keys, tracer_provider=provider, span_exporter=InMemorySpanExporter())
        by_langgraph(url, CallbackHandler())
    return memory.get_finished_spans()


def main(kind, url):
    if kind == "otel":
        os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
        os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
    if kind == "openinference-hidden":
        os.environ.update(OPENINFERENCE_HIDE_INPUTS="true", OPENINFERENCE_HIDE_OUTPUTS="true")
    if kind in ("openai", "langsmith"):
        records = by_hand(url) if kind == "openai" else langsmith_runs(url)
        Path("log.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
        return
    from google.protobuf.json_format import MessageToJson
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    finished = spans(kind, url)
    with Path("log.jsonl").open("w") as stream:
        ConsoleSpanExporter(out=stream).export(finished)
    Path("otlp.json").write_text(MessageToJson(encode_spans(finished)))


if __name__ == "__main__":
    main(*sys.argv[1:])
