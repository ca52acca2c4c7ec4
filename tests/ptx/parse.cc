#include <algorithm>
#include <cstdlib>
#include <deque>
#include <ranges>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/tensor/shape.h"
#include "tests/ptx/code.h"
#include "tests/ptx/opcodes.h"
#include "tests/readable_name.h"

namespace tensift::ptx {
namespace {

const Opcodes& KnownOpcodes() {
  static const Opcodes* const opcodes = [] {
    auto* all = new Opcodes;
    for (const auto define : {DefineArithmetic, DefineAccesses, DefineControl}) define(*all);
    return all;
  }();
  return *opcodes;
}

[[noreturn]] void Unknown(std::string_view what) { throw std::invalid_argument(std::string(what)); }

// Words, such as `ld.param.u32`, `%r1` and `-4`, and single marks of punctuation.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { Next(); }

  std::string_view peek() const { return next_; }

  std::string_view Next() {
    while ((rest_ = absl::StripLeadingAsciiWhitespace(rest_)).starts_with("//")) {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    }
    const size_t word = std::ranges::find_if_not(rest_, IsInWord) - rest_.begin();
    const std::string_view token = rest_.substr(0, std::max<size_t>(word, 1));
    rest_.remove_prefix(token.size());
    if (token.empty() && std::exchange(ended_, true)) Unknown("the text ends early");
    return std::exchange(next_, token);
  }

  bool Take(std::string_view token) { return next_ == token && !Next().empty(); }

  void Expect(std::string_view token) {
    if (!Take(token)) Unknown(absl::StrCat(next_, ", where ", token, " was expected"));
  }

  int Number() {
    int number = 0;
    if (!absl::SimpleAtoi(next_, &number)) Unknown(next_);
    Next();
    return number;
  }

  // Returns the token before that one.
  std::string_view SkipPast(std::string_view token) {
    std::string_view last;
    while (!Take(token)) last = Next();
    return last;
  }

  static bool IsInWord(char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '%' || c == '$' || c == '-';
  }

 private:
  std::string_view rest_;
  std::string_view next_;
  bool ended_ = false;
};

// A parameter or a shared array.
struct Variable {
  // Reads `[.align N] .TYPE NAME[[COUNT]]`.
  explicit Variable(Tokens& tokens) {
    if (tokens.Take(".align")) alignment = tokens.Number();
    const std::string_view type = tokens.Next();
    if (type.size() < 3 || !absl::SimpleAtoi(type.substr(2), &bytes)) Unknown(type);
    bytes /= 8;
    alignment = std::max(alignment, bytes);
    name = tokens.Next();
    if (!tokens.Take("[")) return;
    bytes *= tokens.peek() == "]" ? 0 : tokens.Number();
    tokens.Expect("]");
  }

  // Returns its offset in a space that has `used` bytes so far.
  int PlaceIn(int& used) const {
    used = CeilDiv(used, alignment) * alignment + bytes;
    return used - bytes;
  }

  std::string name;
  int alignment = 1;
  int bytes = 0;
};

// Reads one kernel, from after `.entry`.
class KernelParser {
 public:
  explicit KernelParser(Tokens& tokens) : tokens_(tokens) {}

  // `unsized` are the module's shared arrays whose size a launch gives.
  Code Read(const std::vector<Variable>& unsized) && {
    ReadHeader();
    while (tokens_.peek() == ".reg" || tokens_.peek() == ".shared") ReadStatement();
    for (const Variable& array : unsized) Name(array.name, array.PlaceIn(code_.shared_bytes));
    while (scopes_.size() > 1) ReadStatement();
    for (const auto& [branch, label] : branches_) {
      if (!labels_.contains(label)) Unknown(label);
      code_.instructions[branch].target = labels_[label];
      code_.instructions.at(labels_[label]).is_target = true;
    }
    return std::move(code_);
  }

 private:
  void ReadHeader() {
    code_.name = tokens_.Next();
    tokens_.Expect("(");
    for (; tokens_.Take(".param"); tokens_.Take(",")) {
      const Variable parameter(tokens_);
      code_.parameters.push_back({parameter.PlaceIn(code_.parameter_bytes), parameter.bytes});
      Name(parameter.name, code_.parameters.back().offset);
    }
    tokens_.Expect(")");
    if (tokens_.Take(".maxntid")) {
      code_.max_threads = tokens_.Number();
      while (tokens_.Take(",")) code_.max_threads *= tokens_.Number();
    }
    if (tokens_.Take(".minnctapersm")) tokens_.Number();
    tokens_.Expect("{");

    Name("%ctaid.y", 0);
    Name("%nctaid.y", 1);
    NameByLane("%laneid", [](int lane) { return lane; });
    NameByLane("%lanemask_le", [](int lane) { return (2U << lane) - 1; });
    NameByLane("%lanemask_ge", [](int lane) { return ~0U << lane; });
    scopes_.emplace_back();
  }

  void ReadStatement() {
    if (tokens_.Take("{")) return scopes_.push_back({});
    if (tokens_.Take("}")) return scopes_.pop_back();
    if (tokens_.Take(".pragma")) return static_cast<void>(tokens_.SkipPast(";"));
    if (tokens_.Take(".loc")) return ReadLocation();
    if (tokens_.Take(".reg")) return ReadRegisters();
    if (tokens_.Take(".shared")) {
      const Variable array(tokens_);
      Name(array.name, array.PlaceIn(code_.shared_bytes));
      return tokens_.Expect(";");
    }
    Instruction instruction{.file = file_, .line = line_};
    if (tokens_.Take("@")) {
      instruction.guarded = true;
      instruction.runs_if = !tokens_.Take("!");
      instruction.guard = Find(tokens_.Next());
    }
    const std::string_view word = tokens_.Next();
    if (tokens_.Take(":")) {
      labels_[word] = code_.instructions.size();
    } else {
      ReadInstruction(word, instruction);
      code_.instructions.push_back(std::move(instruction));
    }
  }

  // `.loc FILE LINE COLUMN[, function_name LABEL, inlined_at FILE LINE COLUMN]`
  void ReadLocation() {
    file_ = tokens_.Number();
    line_ = tokens_.Number();
    tokens_.Number();
    if (!tokens_.Take(",")) return;
    tokens_.SkipPast("inlined_at");
    for (int i = 0; i < 3; ++i) tokens_.Number();
  }

  // `.reg .b32 %r<3>;` declares %r0, %r1 and %r2.
  void ReadRegisters() {
    tokens_.Next();
    const std::string name(tokens_.Next());
    if (tokens_.Take("<")) {
      const int count = tokens_.Number();
      for (int i = 0; i < count; ++i) scopes_.back()[absl::StrCat(name, i)] = code_.registers++;
      tokens_.Expect(">");
    } else {
      scopes_.back()[name] = code_.registers++;
    }
    tokens_.Expect(";");
  }

  void ReadInstruction(std::string_view opcode, Instruction& instruction) {
    std::string key = absl::StrCat(opcode, tokens_.peek() == ";" ? "" : " ");
    absl::InlinedVector<std::string_view, 6> operands;
    for (std::string_view token; (token = tokens_.Next()) != ";";) {
      const bool is_word = Tokens::IsInWord(token[0]);
      if (is_word) operands.push_back(token);
      if (key.back() == '[') operands.push_back(tokens_.Take("+") ? tokens_.Next() : "0");
      key += is_word ? "_" : token;
    }
    const auto known = KnownOpcodes().find(key);
    if (known == KnownOpcodes().end()) Unknown(key + " in " + ReadableName(code_.name));
    instruction.meaning = known->second;
    instruction.opcode = std::string_view(known->first).substr(0, opcode.size());
    if (instruction.guarded && instruction.meaning.flow == Flow::kBarrier) Unknown("@_ " + key);
    if (instruction.meaning.flow == Flow::kBranch) {
      branches_.emplace_back(code_.instructions.size(), operands[0]);
    } else {
      for (const std::string_view name : operands) instruction.operands.push_back(Find(name));
    }
  }

  Operand Find(std::string_view token) {
    const std::string word(token);
    for (const auto& scope : std::views::reverse(scopes_)) {
      if (const auto found = scope.find(word); found != scope.end()) return found->second;
    }
    // A float is written as 0f or 0d, and then its bits.
    const bool is_float = word.starts_with("0f") || word.starts_with("0d");
    const char* const digits = &word[is_float ? 2 : 0];
    char* end = nullptr;
    const uint64_t value = std::strtoull(digits, &end, is_float ? 16 : 0);
    const std::string_view suffix = end;
    if (end == digits || (!suffix.empty() && suffix != "U")) Unknown(word);
    return Name(word, value);
  }

  Operand Name(const std::string& name, uint64_t value) {
    return NameByLane(name, [=](int) { return value; });
  }

  Operand NameByLane(const std::string& name, auto value_of_lane) {
    Register& constant = code_.constants.emplace_back();
    for (int lane = 0; lane < kWarpLanes; ++lane) constant[lane] = value_of_lane(lane);
    return scopes_.front()[name] = ~static_cast<Operand>(code_.constants.size() - 1);
  }

  Tokens& tokens_;
  Code code_;
  int file_ = 0;
  int line_ = 0;
  // Outermost first. That one also holds the constants.
  std::deque<std::unordered_map<std::string, Operand>> scopes_ = {{{"%tid.x", kThreadIndex},
                                                                   {"%ctaid.x", kBlockIndex},
                                                                   {"%ntid.x", kBlockThreads},
                                                                   {"%nctaid.x", kGridBlocks}}};
  std::unordered_map<std::string_view, int> labels_;
  std::vector<std::pair<int, std::string_view>> branches_;
};

}  // namespace

absl::StatusOr<std::map<std::string, Code>> Parse(std::string_view ptx) try {
  std::map<std::string, Code> kernels;
  std::vector<Variable> unsized;
  std::map<int, std::string> files;
  for (Tokens tokens(ptx); !tokens.peek().empty();) {
    if (tokens.Take(".version") || tokens.Take(".target") || tokens.Take(".address_size")) {
      tokens.Next();
    } else if (tokens.Take(".global")) {
      tokens.SkipPast(";");  // CCCL's empty tags. A kernel that used one would not find its name.
    } else if (tokens.Take(".file")) {
      std::string& file = files[tokens.Number()];
      tokens.Expect("\"");
      file = tokens.SkipPast("\"");
    } else if (tokens.Take(".section")) {
      tokens.Expect(".debug_str");
      tokens.SkipPast("}");
    } else if (tokens.Take(".extern")) {
      tokens.Expect(".shared");
      unsized.emplace_back(tokens);
      tokens.Expect(";");
    } else {
      tokens.Take(".visible");
      tokens.Expect(".entry");
      const std::string name(tokens.peek());
      kernels[name] = KernelParser(tokens).Read(unsized);
    }
  }
  for (auto& [name, code] : kernels) code.files = files;
  return kernels;
} catch (const std::invalid_argument& unknown) {
  return absl::UnimplementedError(absl::StrCat("unknown PTX: ", unknown.what()));
}

}  // namespace tensift::ptx
