// The gated delta rule as MaxText's models/qwen3.py writes it: f32 matmuls on chunks of tokens, at the highest
// precision. A scan passes the state from chunk to chunk. Only that stays a loop here, and the scan's matmuls are taken
// for all chunks at once.

#include "models/kernels/kernels.h"
#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

Tensor delta_rule_in_chunks(autodiff::Tape& tape, const Recurrence& sizes, Tensor tokens, Tensor rates) {
  constexpr autodiff::Work kScale{.vector_ops = 3};
  constexpr autodiff::Work kDecay{.vector_ops = 5, .transcendentals = 1};
  const double chunk = real(sizes.chunk());
  const double chunks = std::ceil(real(sizes.sequences(0).tokens()) / chunk);
  const Dim batch = {'n', chunks * real(sizes.sequences(0).count() * sizes.heads())};
  const double key = real(sizes.key_dim());
  const double value = real(sizes.value_dim());
  const auto product = [&](const char* name, Tensor lhs, Tensor rhs, double m, double k, double n) {
    Op op = ops::matmul("", {m, k, n, batch.size}, F32);
    op.mutable_matmul()->set_precision(HIGHEST);
    return autodiff::multiply(tape, std::string("delta net ") + name, lhs, rhs, {batch, {'i', m}, {'j', n}},
                              autodiff::Products(op));
  };
  const auto scaled = [&](const char* name, Tensor x, const autodiff::Work& each) {
    return autodiff::reduce(tape, std::string("delta net ") + name, {x, rates}, tape.shape(x), each);
  };

  // Each head of keys serves several of values.
  const double keys = real(sizes.key_heads()) * key;
  const std::vector<Tensor> parts = autodiff::cut(tape, "delta net heads", tokens, tape.shape(tokens).back().letter,
                                                  {keys, keys, real(sizes.heads()) * value});
  const auto in_chunks = [&](Tensor x, double size) {
    return autodiff::broadcast(tape, "delta net chunks", x, {batch, {'i', chunk}, {'j', size}});
  };
  const Tensor q = autodiff::normalize(tape, "delta net q norm", in_chunks(parts[0], key));
  const Tensor k = autodiff::normalize(tape, "delta net k norm", in_chunks(parts[1], key));
  const Tensor v = in_chunks(parts[2], value);

  const DataType usual = tape.type();
  tape.compute_in(F32);
  const Tensor written = scaled("written keys", k, kScale);
  const Tensor triangle = scaled("triangle", product("key scores", written, k, chunk, key, chunk), kDecay);
  const Tensor rows = autodiff::linear_map(tape, "delta net inverse rows", {triangle}, {.vector_ops = 2 * chunk});
  const Tensor inverse = product("inverse", rows, triangle, chunk, chunk, chunk);
  const Tensor u = product("values", inverse, scaled("written values", v, kScale), chunk, chunk, value);
  const Tensor w = product("keys", inverse, scaled("decayed keys", written, kDecay), chunk, chunk, key);
  const Tensor update = product("state update", scaled("late keys", k, kDecay), u, key, chunk, value);
  const double carried = tape.count(update) / chunks;
  const Op scan =
      ops::repeat(ops::whole(chunks),
                  {ops::vector("delta net state", 2 * carried * bytes_per_element(F32), kScale.vector_ops * carried)});
  const Tensor state = autodiff::kernel(tape, "delta net state", {update, rates}, tape.shape(update), scan, scan);
  const Tensor news = autodiff::sum(tape, "delta net new values", u, product("recall", w, state, chunk, key, value));
  const Tensor scores = scaled("decayed scores", product("scores", q, k, chunk, key, chunk), kDecay);
  const Tensor earlier = product("earlier chunks", scaled("decayed queries", q, kDecay), state, chunk, key, value);
  const Tensor own = product("own chunk", scores, news, chunk, chunk, value);
  tape.compute_in(usual);
  return autodiff::sum(tape, "delta net", earlier, own);
}

}  // namespace podsim
