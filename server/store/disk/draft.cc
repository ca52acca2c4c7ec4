#include "server/store/disk/draft.h"

#include "core/base/error.h"

namespace tensift::store {

Draft::Draft(const Folder& folder, Label label, std::string device, Form form, int64_t number,
             int64_t inline_bytes)
    : folder_(&folder),
      label_(std::move(label)),
      device_(std::move(device)),
      form_(form),
      number_(number),
      inline_bytes_(inline_bytes),
      patch_{.version = label_.version},
      patch_checksum_(ChecksumSeed(label_.version)) {}

absl::Status Draft::Append(std::string_view elements) {
  if (form_ != Form::kFile) {
    elements_ += elements;
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(OpenBase());
  return base_file_->Append(elements);
}

absl::Status Draft::Add(const Edit& edit) {
  if (form_ == Form::kEdits) return Encode(edit);
  if (form_ == Form::kFile) return Apply(edit, *base_file_);
  HostCanvas canvas(elements_.data());
  return Apply(edit, canvas);
}

absl::Status Draft::Finish() {
  if (form_ == Form::kFile) {
    RETURN_IF_ERROR(OpenBase());
    ASSIGN_OR_RETURN(base_checksum_, base_file_->Finish());
    return absl::OkStatus();
  }
  if (const auto bytes = std::ssize(elements_); bytes > 0) {
    RETURN_IF_ERROR(Encode({.inner = Layout::Contiguous(bytes), .values = std::move(elements_)}));
  }
  patch_.checksum = static_cast<uint32_t>(patch_checksum_);
  if (patch_file_) return patch_file_->Finish();
  patch_.bytes = std::move(unwritten_);
  return absl::OkStatus();
}

Row Draft::RowAfter(const std::optional<Row>& before) const {
  Row row = before.value_or(Row{.id = number_});
  row.label = label_;
  row.device = device_;
  if (form_ == Form::kFile || form_ == Form::kFirstPatch) {
    row.base =
        base_file_ ? Base{label_.version, number_, base_checksum_} : Base{label_.version - 1};
    row.patches = row.weight = 0;
  } else if (patch()) {
    row.weight += weight_ + kPatchWeight;
  }
  if (patch()) ++row.patches;
  return row;
}

void Draft::Keep() {
  if (base_file_) base_file_->Keep();
  if (patch_file_) patch_file_->Keep();
}

absl::Status Draft::OpenBase() {
  if (base_file_) return absl::OkStatus();
  ASSIGN_OR_RETURN(NewSavedFile file, NewSavedFile::Create(folder_->Staged(number_), label_));
  base_file_.emplace(std::move(file));
  return absl::OkStatus();
}

absl::Status Draft::Encode(const Edit& edit) {
  const size_t start = unwritten_.size();
  store::Encode(edit, unwritten_);
  const std::string_view encoded = std::string_view(unwritten_).substr(start);
  patch_checksum_ = absl::ExtendCrc32c(patch_checksum_, encoded);
  patch_.size += std::ssize(encoded);
  weight_ += WeightOf(edit);
  if (form_ != Form::kEdits || patch_.size <= inline_bytes_) return absl::OkStatus();

  if (!patch_file_) {
    ASSIGN_OR_RETURN(NewFile file, NewFile::Create(folder_->Patch(label_.version)));
    patch_file_.emplace(std::move(file));
  }
  RETURN_IF_ERROR(patch_file_->Write(patch_.size - std::ssize(unwritten_), unwritten_));
  patch_file_->StartWriting(patch_.size);
  unwritten_.clear();
  return absl::OkStatus();
}

}  // namespace tensift::store
