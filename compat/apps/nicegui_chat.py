"""A NiceGUI chat with a spinner while OpenAI answers. With CAREFUL set, it handles every failure,
and tells the user in a toast, so any finding is a false one."""

import os

from nicegui import ui
from openai import AsyncOpenAI

CAREFUL = "CAREFUL" in os.environ
openai = AsyncOpenAI()


async def write_answer(question, shown):
    messages, finished = [{"role": "user", "content": question}], False
    chunks = await openai.chat.completions.create(model="gpt-4o", messages=messages, stream=True)
    async for chunk in chunks:
        for choice in chunk.choices:
            shown.content += choice.delta.content or ""
            finished |= choice.finish_reason is not None
    return finished


@ui.page("/")
def page():
    async def ask():
        question, box.value = box.value, ""
        with conversation:
            ui.chat_message(question, name="You", sent=True)
            with ui.chat_message(name="Assistant"):
                shown = ui.markdown()
            spinner = ui.spinner(size="lg")
        try:
            finished = await write_answer(question, shown)
        except Exception:
            if not CAREFUL:
                raise
            finished = False
        if CAREFUL and not finished:
            ui.notify("That is only a part of it. Please ask once more.", timeout=500)
        spinner.delete()

    conversation = ui.column().classes("w-full items-stretch")
    box = ui.input(placeholder="Ask anything").classes("w-full").on("keydown.enter", ask)


ui.run(host="127.0.0.1", port=int(os.environ["PORT"]), reload=False, show=False)
