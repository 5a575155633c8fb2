#include "sink/writes/source_scan.h"

#include <utility>

#include "scheme/rules/hasher.h"

namespace fanlog {
namespace {

class ScanWithVersions final : public RowScan {
 public:
  ScanWithVersions(std::unique_ptr<RowScan> scan, const TableView& view, RowVersions versions)
      : scan_(std::move(scan)), hasher_(hasher_for(view)), cells_(view.cells.size()), versions_(std::move(versions)) {}

  void run(const std::function<void(const std::vector<Cell>&)>& take) override {
    std::string key;
    scan_->run([&](const std::vector<Cell>& cells) {
      key = hasher_.key_bytes(std::span(cells).first(cells_));
      if (!versions_.contains(key)) take(cells);
    });
    std::vector<Cell> cells;
    for (const auto& [ignored, version] : versions_) {
      if (!version.exists) continue;
      unpack(version.row, cells);
      if (has_generated_) {
        for (const Cell cell : scan_->generate(cells)) cells.push_back(cell);
      }
      take(cells);
    }
  }

  bool add_generated(const std::vector<std::string>& columns) override {
    return has_generated_ = scan_->add_generated(columns);
  }

  std::vector<Cell> generate(std::span<const Cell> cells) override { return scan_->generate(cells); }

 private:
  std::unique_ptr<RowScan> scan_;
  RowHasher hasher_;
  size_t cells_;
  RowVersions versions_;
  bool has_generated_ = false;
};

}  // namespace

std::unique_ptr<RowScan> scan_with_versions(std::unique_ptr<RowScan> scan, const TableView& view,
                                            RowVersions versions) {
  return std::make_unique<ScanWithVersions>(std::move(scan), view, std::move(versions));
}

}  // namespace fanlog
