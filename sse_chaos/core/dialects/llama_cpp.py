"""llama.cpp's own API, at /completion and /infill. Its other routes imitate other providers."""

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Dialect, Fields, StreamError, words
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record


class LlamaCpp(Dialect):
    """An unnamed event for each piece, then one with `"stop": true`, the reason and the counts."""

    name = "llama-cpp"
    marks = ('id_slot"',)
    paths = {"content": k.TEXT, "stop": k.DONE | k.FINISH | k.USAGE}
    common_names = True

    def recognises(self, event: Record, data: Fields) -> bool:
        return "id_slot" in data and "content" in data and isinstance(data.get("stop"), bool)

    def error(self, error: StreamError) -> list[Message]:
        code, family = (
            (500, "server_error") if error.name == "server" else (503, "unavailable_error")
        )
        body = {"code": code, "message": error.text, "type": family}
        return [Message(data={"error": body})]

    def fixed_answer(self, text: str, call_id: int = 1) -> list[Message]:
        def piece(content: str, count: int, **others: object) -> Message:
            data = {"index": 0, "content": content, "tokens": [], "stop": False, "id_slot": 0}
            return Message(data=data | {"tokens_predicted": count, "tokens_evaluated": 1} | others)

        pieces = [piece(word, count) for count, word in enumerate(words(text), start=1)]
        return [*pieces, piece("", len(pieces), stop=True, stop_type="eos")]
