#include "scenarios/input/upgrade.h"

#include <fmt/format.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <bit>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/input/schema_walk.h"
#include "scenarios/scenario.pb.h"
#include "scenarios/studies/calibration/calibration.pb.h"

namespace podsim {
namespace {

// A chip's retired constants, and what has taken the place of each.
constexpr std::pair<const char*, const char*> kRetiredConstants[] = {
    {"attention_efficiency", "attention is costed block by block"},
    {"grouped_matmul_efficiency", "a grouped matmul is costed tile by tile"},
    {"fused_matmul_efficiency", "a fusion pays for its own vector work"},
    {"slice_spread", "further slices cost a stack's `dcn_message_time`"}};

// `Matmul.kernel` and `Compute.time`, as binary programs have them.
constexpr int kKernelNumber = 8;
constexpr int kTimeNumber = 5;
enum class OldKernel : std::uint8_t { kPlain, kAttention, kGrouped };

bool warn_if_retired(std::string_view constant, Notices& notices) {
  for (const auto& [name, successor] : kRetiredConstants) {
    if (spelling_key(name) != spelling_key(constant)) continue;
    notices.warn(kUpgraded, fmt::format("`{}` is retired and is left out, since {}; remove it, and run `podsim "
                                        "calibrate` again if it was fitted",
                                        name, successor));
    return true;
  }
  return false;
}

bool holds_constants(const google::protobuf::Descriptor& type) {
  return &type == Chip::descriptor() || &type == ChipFile::descriptor() || &type == Calibration::descriptor();
}

// A grouped matmul was written as a batch of matmuls, one for each group. Attention was two plain matmuls.
void upgrade_kernel(OldKernel kernel, Op& op, Notices& notices) {
  if (kernel == OldKernel::kAttention) {
    notices.warn(kUpgraded,
                 "a matmul with `kernel: attention` is costed as a plain one; use the op `attention`, or "
                 "convert the program's scenario again");
  }
  if (kernel != OldKernel::kGrouped) return;
  const Matmul matmul = op.matmul();
  const double rows = static_cast<double>(matmul.m()) * static_cast<double>(matmul.batch());
  const double weights =
      static_cast<double>(matmul.batch()) * static_cast<double>(matmul.k()) * static_cast<double>(matmul.n());
  GroupedMatmul& grouped = *op.mutable_grouped_matmul();
  grouped.set_rows(static_cast<std::int64_t>(std::clamp(rows, 0.0, static_cast<double>(kLargestSize))));
  grouped.set_groups(matmul.batch());
  grouped.set_k(matmul.k());
  grouped.set_n(matmul.n());
  grouped.set_dtype(matmul.dtype());
  grouped.set_megacore(true);
  grouped.set_laid_out(true);
  if (matmul.has_rhs_bytes() && static_cast<double>(matmul.rhs_bytes()) <= weights) grouped.set_rhs_dtype(INT8);
  if (matmul.has_flops())
    notices.warn(kUpgraded, "a matmul with `kernel: grouped` counts the FLOPs of its shape, and not its `flops`");
}

void upgrade_written_kernel(Document& op, Notices& notices) {
  const Document* written = op.find("matmul")->find("kernel");
  const std::vector<std::string> names = {"plain", "attention", "grouped"};
  const auto name = std::ranges::find(names, spelling_key(written->text));
  if (name == names.end()) return;  // The reader refuses it.
  const auto kernel = static_cast<OldKernel>(name - names.begin());
  op.set("matmul.kernel", {});
  Op typed;
  if (kernel == OldKernel::kGrouped) read_message(*op.find("matmul"), *typed.mutable_matmul());
  upgrade_kernel(kernel, typed, notices);
  if (!typed.has_grouped_matmul()) return;
  Document grouped = to_document(typed.grouped_matmul());
  grouped.place = op.find("matmul")->place;
  op.set("matmul", {});
  op.set("grouped_matmul", std::move(grouped));
}

void upgrade_written_op(Document& op, Notices& notices) {
  if (const Document* compute = op.find("compute"); compute != nullptr && compute->find("time") != nullptr) {
    Document time = *compute->find("time");
    op.set("compute.time", {});
    notices.no_effect(op.find("time") != nullptr, "compute.time", "where the op has a `time` too");
    if (op.find("time") == nullptr) op.set("time", std::move(time));
  }
  if (const Document* matmul = op.find("matmul"); matmul != nullptr && matmul->find("kernel") != nullptr)
    upgrade_written_kernel(op, notices);
}

// False if nothing is left for the entry to vary.
bool upgrade_sweep_entry(Document& entry, Notices& notices) {
  const auto end = varied_by(entry);
  if (!end || end->field != nullptr) return true;
  if (end->owner == Compute::descriptor() && spelling_key(end->key) == "time") {
    Document path = *entry.find("path");
    path.text = path.text.substr(0, path.text.rfind('.', path.text.rfind('.') - 1)) + ".time";
    entry.set("path", std::move(path));
  }
  if (end->owner == Matmul::descriptor() && spelling_key(end->key) == "kernel") {
    notices.warn(kUpgraded, "a matmul's `kernel` is retired, so it is not varied; vary the whole op");
    return false;
  }
  return !holds_constants(*end->owner) || !warn_if_retired(end->key, notices);
}

void upgrade_sweep(Document& owner, const char* field, Notices& notices) {
  if (owner.find(field) == nullptr) return;
  Document entries = *owner.find(field);
  const auto is_left_out = [&](Document& entry) {
    const bool was_together = entry.find("together") != nullptr;
    upgrade_sweep(entry, "together", notices);
    return !upgrade_sweep_entry(entry, notices) || (was_together && entry.find("together") == nullptr);
  };
  std::vector<Document> kept;
  for (Document& entry : std::span(entries.kind == Document::Kind::kList ? entries.items.data() : &entries,
                                   entries.kind == Document::Kind::kList ? entries.items.size() : 1)) {
    if (!is_left_out(entry)) kept.push_back(entry);
  }
  if (kept.empty()) return owner.set(field, {});
  if (entries.kind == Document::Kind::kList) entries.items = std::move(kept);
  owner.set(field, std::move(entries));
}

void upgrade_measurements(Document& input, Notices& notices) {
  if (input.find("keep") == nullptr) return;
  Document keep = *input.find("keep");
  if (keep.kind == Document::Kind::kScalar) {
    for (const std::string_view name : split(keep.text, ','))
      keep.items.push_back(Document::scalar(std::string(trim(name)), keep.place));
    keep.kind = Document::Kind::kList;
  }
  std::erase_if(keep.items, [&](const Document& name) { return warn_if_retired(name.text, notices); });
  input.set("keep", std::move(keep));
}

// An `ici_efficiency` that was fitted before `collective_copy` existed already includes the copy's time.
void upgrade_chip_file(Document& chip) {
  const Document* sources = chip.find("sources");
  const auto is_from_calibrate = [](const Document& source) {
    return source.find("from") != nullptr && source.find("from")->text.starts_with("podsim calibrate");
  };
  if (sources != nullptr && std::ranges::any_of(sources->items, is_from_calibrate) &&
      chip.find("ici_efficiency") != nullptr && chip.find("collective_copy") == nullptr)
    chip.set("collective_copy", Document::scalar("false", chip.place));
}

void upgrade_stack(Document& stack, Notices& notices) {
  if (stack.find("unhidden_share") == nullptr) return;
  stack.set("unhidden_share", {});
  notices.warn(
      kUpgraded,
      "`unhidden_share` is retired and is left out, since the core now waits only while it drives a gather; remove it");
}

// Takes the field out of the message, and returns its bits.
std::optional<std::uint64_t> take_unknown(google::protobuf::Message& message, int number,
                                          google::protobuf::UnknownField::Type type) {
  const auto& fields = message.GetReflection()->GetUnknownFields(message);
  std::optional<std::uint64_t> bits;
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number && field.type() == type)
      bits = type == google::protobuf::UnknownField::TYPE_VARINT ? field.varint() : field.fixed64();
  }
  if (bits) message.GetReflection()->MutableUnknownFields(&message)->DeleteByNumber(number);
  return bits;
}

void upgrade_binary_ops(google::protobuf::RepeatedPtrField<Op>& ops, Notices& notices) {
  using Type = google::protobuf::UnknownField::Type;
  for (Op& op : ops) {
    if (op.has_repeat()) upgrade_binary_ops(*op.mutable_repeat()->mutable_ops(), notices);
    const auto time =
        op.has_compute() ? take_unknown(*op.mutable_compute(), kTimeNumber, Type::TYPE_FIXED64) : std::nullopt;
    if (time && !op.has_time()) op.set_time(std::bit_cast<double>(*time));
    const auto kernel =
        op.has_matmul() ? take_unknown(*op.mutable_matmul(), kKernelNumber, Type::TYPE_VARINT) : std::nullopt;
    if (kernel) upgrade_kernel(static_cast<OldKernel>(*kernel), op, notices);
  }
}

}  // namespace

void upgrade(Document& document, const google::protobuf::Descriptor& type, Notices& notices) {
  for_each_message(document, type, [&](Document& message, const google::protobuf::Descriptor& own) {
    if (message.kind != Document::Kind::kMap) return;
    if (&own == Op::descriptor()) upgrade_written_op(message, notices);
    if (&own == Scenario::descriptor()) upgrade_sweep(message, "sweep", notices);
    if (&own == CalibrationInput::descriptor()) upgrade_measurements(message, notices);
    if (&own == Stack::descriptor() || &own == StackFile::descriptor()) upgrade_stack(message, notices);
    if (&own == ChipFile::descriptor()) upgrade_chip_file(message);
    if (holds_constants(own))
      std::erase_if(message.items, [&](const Document& item) { return warn_if_retired(item.key, notices); });
  });
}

void upgrade(Program& program, Notices& notices) { upgrade_binary_ops(*program.mutable_ops(), notices); }

}  // namespace podsim
