# The model that all of the apps call.
fixtures:
  - urlPattern: /v1/chat/completions
    intervalMs: 25
    llm:
      dialect: openai-chat
      text: >-
        Yes, you can delete that folder, since the nightly job has copied all of it to the **café server**.
        But do not do so yet: the last copy is still being checked, and until then this is the only good one.
        Wait until the backup has finished.
