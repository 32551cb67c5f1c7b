"""A Streamlit chat that hands OpenAI's stream to `st.write_stream`."""

import streamlit as st
from openai import OpenAI

history = st.session_state.setdefault("history", [])
for turn in history:
    st.chat_message(turn["role"]).markdown(turn["content"])

if question := st.chat_input("Ask anything"):
    history.append({"role": "user", "content": question})
    st.chat_message("user").markdown(question)
    chunks = OpenAI().chat.completions.create(model="gpt-4o", messages=history, stream=True)
    answer = st.chat_message("assistant").write_stream(chunks)
    history.append({"role": "assistant", "content": answer})
