"""Gradio's ready-made chat for an OpenAI-compatible endpoint."""

import os

import gradio as gr

chat = gr.load_chat(os.environ["OPENAI_BASE_URL"], model="gpt-4o", token="none", file_types=[])
chat.launch(server_name="127.0.0.1", server_port=int(os.environ["PORT"]))
