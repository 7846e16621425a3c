#include "scenarios/input/layer_table.h"

#include <limits>

#include "engine/base/text.h"
#include "scenarios/input/table.h"

namespace podsim {
namespace {

enum LayerColumn : std::uint8_t { kName, kSparsity, kFirstSize };

int size_in(const TableRow& row, std::size_t column) {
  const auto size = static_cast<int>(row.count(column, std::numeric_limits<int>::max()));
  if (size == 0) throw row.error(column, "this size is zero", "give 1 or more");
  return size;
}

// By SCALE-Sim's rule, a layer with DP in its name filters each channel on its own.
void read_convolution(const TableRow& row, NetworkLayer::Convolution& layer) {
  std::size_t column = kFirstSize;
  layer.set_height(size_in(row, column++));
  layer.set_width(size_in(row, column++));
  layer.set_kernel_height(size_in(row, column++));
  layer.set_kernel_width(size_in(row, column++));
  layer.set_inputs(size_in(row, column++));
  layer.set_outputs(size_in(row, column++));
  layer.set_stride(size_in(row, column));
  layer.set_padding(NetworkLayer::Convolution::VALID);
  if (layer.kernel_height() > layer.height() || layer.kernel_width() > layer.width())
    throw row.error(kFirstSize, "the filter is larger than its input", "count the padding in the input's sides");
  if (row.text(kName).find("DP") == std::string_view::npos) return;
  const std::int64_t outputs = std::int64_t{layer.inputs()} * layer.outputs();
  if (outputs > std::numeric_limits<int>::max())
    throw row.error(kName, "this layer has too many filters", "check its sizes");
  layer.set_groups(layer.inputs());
  layer.set_outputs(static_cast<int>(outputs));
}

void read_matmul(const TableRow& row, NetworkLayer::Dense& layer) {
  layer.set_rows(size_in(row, kFirstSize));
  layer.set_outputs(size_in(row, kFirstSize + 1));
  layer.set_inputs(size_in(row, kFirstSize + 2));
}

}  // namespace

google::protobuf::RepeatedPtrField<NetworkLayer> read_layer_table(std::string_view text, const std::string& file) {
  const bool has_convolutions = lower_case(text).find("ifmap") != std::string::npos;
  std::vector<TableColumn> columns = {{{"Layer name", "Layer"}, true}, {{"Sparsity"}, true}};
  if (has_convolutions) {
    columns.insert(columns.end(), {{{"IFMAP Height"}},
                                   {{"IFMAP Width"}},
                                   {{"Filter Height"}},
                                   {{"Filter Width"}},
                                   {{"Channels"}},
                                   {{"Num Filter", "Num Filters"}},
                                   {{"Strides", "Stride"}}});
  } else {
    for (const char* side : {"M", "N", "K"}) columns.push_back({{side}});
  }
  google::protobuf::RepeatedPtrField<NetworkLayer> layers;
  read_table_with(text, file, columns, [&](const TableRow& row) {
    if (const auto ratio = split(row.text(kSparsity), ':');
        !row.text(kSparsity).empty() && ratio.front() != ratio.back())
      throw row.error(kSparsity, "an MXU gains nothing from N:M sparsity", "remove the column to run the layers dense");
    if (const std::string name = lower_case(row.text(kName)); name == "total" || name == "sum")
      throw row.error(kName, "this row looks like the sum of the others", "remove it, or rename the layer");
    NetworkLayer& layer = *layers.Add();
    if (!row.text(kName).empty()) layer.set_name(std::string(row.text(kName)));
    has_convolutions ? read_convolution(row, *layer.mutable_convolution()) : read_matmul(row, *layer.mutable_dense());
  });
  if (layers.empty()) throw InputError(SourceLocation{file}, "the table has no layers", "add a row for each");
  return layers;
}

}  // namespace podsim
