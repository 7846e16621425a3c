# What checkpoints call their modules, since a quantiser's config chooses them by name. A matrix may have several
# spellings: its own, and that of a matrix that it is fused into. Expert 0 stands for all.
modules:
  usual:
    layers: model.layers
    nested_layers: model.language_model.layers language_model.model.layers thinker.model.layers model.layers
    embedding: model.embed_tokens model.language_model.embed_tokens language_model.model.embed_tokens
    head: lm_head language_model.lm_head thinker.lm_head llm.lm_head embed_out
    q: self_attn.q_proj self_attn.q_b_proj self_attn.qkv_proj
    k: self_attn.k_proj self_attn.kv_b_proj self_attn.qkv_proj
    v: self_attn.v_proj self_attn.kv_b_proj self_attn.qkv_proj
    out_proj: self_attn.o_proj
    q_latent: self_attn.q_a_proj self_attn.fused_qkv_a_proj
    kv_latent: self_attn.kv_a_proj_with_mqa self_attn.fused_qkv_a_proj
    indexer: self_attn.indexer.wq_b
    recurrence_in: linear_attn.in_proj_qkv linear_attn.in_proj_qkvz
    recurrence_out: linear_attn.out_proj
    mlp_gate: mlp.gate_proj mlp.gate_up_proj
    mlp_up: mlp.up_proj mlp.gate_up_proj
    mlp_down: mlp.down_proj
    shared_gate: mlp.shared_experts.gate_proj mlp.shared_expert.gate_proj
    shared_up: mlp.shared_experts.up_proj mlp.shared_expert.up_proj
    shared_down: mlp.shared_experts.down_proj mlp.shared_expert.down_proj
    expert_gate: mlp.experts.0.gate_proj mlp.experts.gate_up_proj
    expert_up: mlp.experts.0.up_proj mlp.experts.gate_up_proj
    expert_down: mlp.experts.0.down_proj mlp.experts.down_proj
    other: per_layer_projection
  hunyuan:
    shared_gate: mlp.shared_mlp.gate_proj mlp.shared_experts.gate_proj
    shared_up: mlp.shared_mlp.up_proj mlp.shared_experts.up_proj
    shared_down: mlp.shared_mlp.down_proj mlp.shared_experts.down_proj
  mixtral:
    recurrence_in: self_attn.q_proj
    recurrence_out: self_attn.o_proj
    shared_gate: block_sparse_moe.shared_experts.gate_proj
    shared_up: block_sparse_moe.shared_experts.up_proj
    shared_down: block_sparse_moe.shared_experts.down_proj
    expert_gate: block_sparse_moe.experts.0.w1 mlp.experts.0.w1
    expert_up: block_sparse_moe.experts.0.w3 mlp.experts.0.w3
    expert_down: block_sparse_moe.experts.0.w2 mlp.experts.0.w2
  granite:
    recurrence_in: mamba.in_proj
    recurrence_out: mamba.out_proj
    mlp_gate: shared_mlp.input_linear mlp.gate_proj
    mlp_up: shared_mlp.input_linear mlp.up_proj
    mlp_down: shared_mlp.output_linear mlp.down_proj
    shared_gate: shared_mlp.input_linear
    shared_up: shared_mlp.input_linear
    shared_down: shared_mlp.output_linear
    expert_gate: block_sparse_moe.input_linear block_sparse_moe.experts.0.gate_proj
    expert_up: block_sparse_moe.input_linear block_sparse_moe.experts.0.up_proj
    expert_down: block_sparse_moe.output_linear block_sparse_moe.experts.0.down_proj
  llama4:
    recurrence_in: mamba.in_proj
    recurrence_out: mamba.out_proj
    mlp_gate: feed_forward.gate_proj
    mlp_up: feed_forward.up_proj
    mlp_down: feed_forward.down_proj
    shared_gate: feed_forward.shared_expert.gate_proj
    shared_up: feed_forward.shared_expert.up_proj
    shared_down: feed_forward.shared_expert.down_proj
    expert_gate: feed_forward.experts.0.gate_proj feed_forward.experts.gate_up_proj
    expert_up: feed_forward.experts.0.up_proj feed_forward.experts.gate_up_proj
    expert_down: feed_forward.experts.0.down_proj feed_forward.experts.down_proj
  gemma:
    shared_gate: mlp.gate_proj
    shared_up: mlp.up_proj
    shared_down: mlp.down_proj
    expert_gate: experts.0.gate_proj experts.gate_up_proj moe.experts.0.gate_proj
    expert_up: experts.0.up_proj experts.gate_up_proj moe.experts.0.up_proj
    expert_down: experts.0.down_proj experts.down_proj moe.experts.0.down_proj
  nemotron_h:
    layers: backbone.layers model.layers
    nested_layers: language_model.backbone.layers language_model.model.layers
    embedding: backbone.embeddings model.embeddings
    q: mixer.q_proj
    k: mixer.k_proj
    v: mixer.v_proj
    out_proj: mixer.o_proj
    recurrence_in: mixer.in_proj
    recurrence_out: mixer.out_proj
    mlp_up: mixer.up_proj
    mlp_down: mixer.down_proj
    shared_up: mixer.shared_experts.up_proj
    shared_down: mixer.shared_experts.down_proj
    expert_up: mixer.experts.0.up_proj
    expert_down: mixer.experts.0.down_proj
    other: mixer.fc1_latent_proj

# A checkpoint's tensors that are not of its text model.
other_tensors: >-
  *vision* *visual* *audio* *multi_modal* *mm_projector* mlp1.* *mtp* talker.* token2wav.* code2wav.* *.attn.bias
  *.masked_bias
