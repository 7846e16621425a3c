# Each preset's name on the Hugging Face Hub, the longest sequence that it was published for, the types that its
# checkpoint has if not bf16, and other models of the same shape.
models:
  llama2-7b: {hub: meta-llama/Llama-2-7b-hf, length: 4096}
  llama2-13b: {hub: meta-llama/Llama-2-13b-hf, length: 4096}
  llama2-70b: {hub: meta-llama/Llama-2-70b-hf, length: 4096}
  llama3-8b: {hub: meta-llama/Meta-Llama-3-8B-Instruct, length: 8192}
  llama3-70b: {hub: meta-llama/Meta-Llama-3-70B-Instruct, length: 8192}
  llama3.1-8b: {hub: meta-llama/Llama-3.1-8B-Instruct, length: 131072}
  llama3.1-70b: {hub: meta-llama/Llama-3.1-70B-Instruct, length: 131072}
  llama3.1-405b: {hub: meta-llama/Llama-3.1-405B-Instruct, length: 131072}
  llama3.3-70b: {hub: meta-llama/Llama-3.3-70B-Instruct, length: 131072}
  llama4-17b-16e: {hub: meta-llama/Llama-4-Scout-17B-16E-Instruct, length: 10485760}
  llama4-17b-128e: {hub: meta-llama/Llama-4-Maverick-17B-128E-Instruct, length: 1048576}
  mistral-7b: {hub: mistralai/Mistral-7B-v0.1, length: 32768}
  mixtral-8x7b: {hub: mistralai/Mixtral-8x7B-Instruct-v0.1, length: 32768}
  mixtral-8x22b: {hub: mistralai/Mixtral-8x22B-Instruct-v0.1, length: 65536}
  gemma-2b: {hub: google/gemma-2b-it, length: 8192}
  gemma-7b: {hub: google/gemma-7b-it, length: 8192}
  gemma2-2b: {hub: google/gemma-2-2b-it, length: 8192}
  gemma2-9b: {hub: google/gemma-2-9b-it, length: 8192}
  gemma2-27b: {hub: google/gemma-2-27b-it, length: 8192}
  gemma3-4b: {hub: google/gemma-3-4b-it, length: 131072}
  gemma3-12b: {hub: google/gemma-3-12b-it, length: 131072}
  gemma3-27b: {hub: google/gemma-3-27b-it, length: 131072}
  gemma4-e2b: {hub: google/gemma-4-E2B-it, length: 131072}
  gemma4-e4b: {hub: google/gemma-4-E4B-it, length: 131072}
  gemma4-26b: {hub: google/gemma-4-26B-A4B-it, length: 262144}
  gemma4-31b: {hub: google/gemma-4-31B-it, length: 262144}
  olmo3-7b: {hub: allenai/Olmo-3-7B-Instruct, length: 65536}
  qwen2.5-1.5b: {hub: Qwen/Qwen2.5-1.5B-Instruct, length: 32768}
  qwen2.5-7b: {hub: Qwen/Qwen2.5-7B-Instruct, length: 32768}
  qwen2.5-14b: {hub: Qwen/Qwen2.5-14B-Instruct, length: 32768}
  qwen3-0.6b: {hub: Qwen/Qwen3-0.6B, length: 40960}
  qwen3-1.7b: {hub: Qwen/Qwen3-1.7B, length: 40960}
  qwen3-4b: {hub: Qwen/Qwen3-4B, length: 40960}
  qwen3-8b: {hub: Qwen/Qwen3-8B, length: 40960}
  qwen3-14b: {hub: Qwen/Qwen3-14B, length: 40960}
  qwen3-32b: {hub: Qwen/Qwen3-32B, length: 40960}
  qwen3-30b-a3b: {hub: Qwen/Qwen3-30B-A3B, length: 40960, also: [Qwen3-Coder-30B-A3B]}
  qwen3-235b-a22b: {hub: Qwen/Qwen3-235B-A22B, length: 40960}
  qwen3-480b-a35b: {hub: Qwen/Qwen3-Coder-480B-A35B-Instruct, length: 262144}
  qwen3-vl-2b: {hub: Qwen/Qwen3-VL-2B-Instruct, length: 262144}
  qwen3-vl-4b: {hub: Qwen/Qwen3-VL-4B-Instruct, length: 262144}
  qwen3-vl-30b-a3b: {hub: Qwen/Qwen3-VL-30B-A3B-Instruct, length: 262144}
  qwen3-next-80b-a3b: {hub: Qwen/Qwen3-Next-80B-A3B-Instruct, length: 262144}
  qwen3.5-9b: {hub: Qwen/Qwen3.5-9B, length: 262144}
  qwen3.5-35b-a3b: {hub: Qwen/Qwen3.5-35B-A3B, length: 262144}
  qwen3.5-397b-a17b: {hub: Qwen/Qwen3.5-397B-A17B, length: 262144}
  gpt-oss-20b: {hub: openai/gpt-oss-20b, length: 131072, expert_weights: fp4}
  gpt-oss-120b: {hub: openai/gpt-oss-120b, length: 131072, expert_weights: fp4}
  deepseek2-16b: {hub: deepseek-ai/DeepSeek-V2-Lite, length: 163840}
  deepseek2-236b: {hub: deepseek-ai/DeepSeek-V2, length: 163840}
  deepseek3-671b: {hub: deepseek-ai/DeepSeek-V3, length: 163840, weights: fp8, also: [DeepSeek-R1, DeepSeek-V3.1]}
  deepseek3.2-671b: {hub: deepseek-ai/DeepSeek-V3.2, length: 163840, weights: fp8}
  kimi-k2-1t: {hub: moonshotai/Kimi-K2-Instruct, length: 131072, weights: fp8}
  glm5.1-744b: {hub: zai-org/GLM-5.1, length: 202752, also: [GLM-5]}
