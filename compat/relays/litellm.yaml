model_list:
  - model_name: sse-chaos
    litellm_params:
      model: openai/gpt-4o-mini
      api_base: http://127.0.0.1:@PROVIDER@/v1
      api_key: none
general_settings:
  master_key: "@KEY@"
