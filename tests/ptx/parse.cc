#include <algorithm>
#include <cstdlib>
#include <deque>
#include <ranges>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/ptx/code.h"
#include "tests/ptx/opcodes.h"
#include "tests/ptx/tokens.h"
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

// What a module's kernels share.
struct Globals {
  // Reads from after `.global`. One with no elements is one of CCCL's empty tags, and a kernel that
  // used it would not find its name.
  void ReadTable(Tokens& tokens) {
    const Variable table(tokens);
    if (tokens.Take("=")) {
      uint8_t* next = tables->bytes.data() + table.PlaceIn(tables->used);
      if (tables->used > std::ssize(tables->bytes)) Unknown(table.name);
      addresses[table.name] = reinterpret_cast<uintptr_t>(next);
      for (tokens.Expect("{"); !tokens.Take("}"); tokens.Take(",")) *next++ = tokens.Number();
    }
    tokens.Expect(";");
  }

  std::string_view text;
  std::vector<Variable> unsized;  // The shared arrays whose size a launch gives.
  std::shared_ptr<Tables> tables = std::make_shared<Tables>();
  std::map<std::string, uint64_t> addresses;  // Of the tables.
};

// Reads one kernel, from after `.entry`.
class KernelParser {
 public:
  KernelParser(Tokens& tokens, const Globals& globals) : tokens_(tokens), globals_(globals) {}

  Code Read() && {
    ReadHeader();
    while (tokens_.peek() == ".reg" || tokens_.peek() == ".shared" || tokens_.peek() == ".local")
      ReadStatement();
    for (const Variable& array : globals_.unsized)
      Name(array.name, array.PlaceIn(code_.shared_bytes));
    for (const auto& [name, address] : globals_.addresses) Name(name, address);
    code_.tables = globals_.tables;
    ReadBody();
    for (const Instruction& instruction : code_.instructions) {
      if (instruction.meaning.flow == Flow::kBranch)
        code_.instructions.at(instruction.target).is_target = true;
    }
    return std::move(code_);
  }

 private:
  // The labels of a kernel or a function.
  struct Body {
    bool is_called = false;
    std::unordered_map<std::string_view, int> labels;
    std::vector<std::pair<int, std::string_view>> branches;
  };

  // Reads to the end of the innermost scope.
  void ReadBody() {
    for (const size_t depth = scopes_.size(); scopes_.size() >= depth;) ReadStatement();
    body_.labels["ret"] = code_.instructions.size();
    for (const auto& [branch, label] : body_.branches) {
      if (!body_.labels.contains(label)) Unknown(label);
      code_.instructions[branch].target = body_.labels[label];
    }
  }

  // `call.uni (RESULT), NAME, (ARGUMENT, ...);` The function's parameters become other names for
  // those.
  void ReadCall() {
    tokens_.Expect("(");
    std::deque<Operand> places = {Find(tokens_.SkipPast(")"))};
    tokens_.Expect(",");
    const std::string name(tokens_.SkipPast(","));
    for (tokens_.Expect("("); !tokens_.Take(")"); tokens_.Take(","))
      places.push_back(Find(tokens_.Next()));
    tokens_.Expect(";");

    const size_t definition = globals_.text.rfind(name + "(");
    if (definition == std::string_view::npos || body_.is_called) Unknown("a call of " + name);
    const Tokens rest = std::exchange(
        tokens_, Tokens(globals_.text.substr(globals_.text.rfind(".func", definition))));
    Body caller = std::exchange(body_, {.is_called = true});
    auto& scope = scopes_.emplace_back();
    for (const Operand place : places) {
      tokens_.SkipPast(".param");
      scope[Variable(tokens_).name] = place;
    }
    tokens_.SkipPast("{");
    ReadBody();
    tokens_ = rest;
    body_ = std::move(caller);
  }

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
    if (tokens_.Take(".local") || tokens_.Take(".param")) {
      const Variable own(tokens_);
      scopes_.back()[own.name] =
          Constant([at = own.PlaceIn(code_.local_bytes)](int) { return at; });
      return tokens_.Expect(";");
    }
    if (tokens_.Take("call.uni")) return ReadCall();
    Instruction instruction{.file = file_, .line = line_};
    if (tokens_.Take("@")) {
      instruction.guarded = true;
      instruction.runs_if = !tokens_.Take("!");
      instruction.guard = Find(tokens_.Next());
    }
    const std::string_view word = tokens_.Next();
    if (tokens_.Take(":")) {
      body_.labels[word] = code_.instructions.size();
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
    do {
      const std::string name(tokens_.Next());
      if (tokens_.Take("<")) {
        const int count = tokens_.Number();
        for (int i = 0; i < count; ++i) scopes_.back()[absl::StrCat(name, i)] = code_.registers++;
        tokens_.Expect(">");
      } else {
        scopes_.back()[name] = code_.registers++;
      }
    } while (tokens_.Take(","));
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
    if (body_.is_called && key == "ret") {
      key = "bra _";
      operands = {"ret"};
    }
    // A call's arguments and its result lie in local memory.
    if (opcode.starts_with("st.param") ||
        (opcode.starts_with("ld.param") && IsOfACall(operands[operands.size() - 2]))) {
      key.replace(3, 5, "local");
    }
    const auto known = KnownOpcodes().find(key);
    if (known == KnownOpcodes().end()) Unknown(key + " in " + ReadableName(code_.name));
    instruction.meaning = known->second;
    instruction.opcode = std::string_view(known->first).substr(0, opcode.size());
    if (instruction.guarded && instruction.meaning.flow == Flow::kBarrier) Unknown("@_ " + key);
    if (instruction.meaning.flow == Flow::kBranch) {
      body_.branches.emplace_back(code_.instructions.size(), operands[0]);
    } else {
      for (const std::string_view name : operands) instruction.operands.push_back(Find(name));
    }
  }

  // Whether an address's base is declared within a call's braces, or by its function.
  bool IsOfACall(std::string_view base) const {
    const auto declares = [&](const auto& scope) { return scope.contains(std::string(base)); };
    return scopes_.size() > 2 && std::any_of(scopes_.begin() + 2, scopes_.end(), declares);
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
    return scopes_.front()[name] = Constant(value_of_lane);
  }

  Operand Constant(auto value_of_lane) {
    Register& constant = code_.constants.emplace_back();
    for (int lane = 0; lane < kWarpLanes; ++lane) constant[lane] = value_of_lane(lane);
    return ~static_cast<Operand>(code_.constants.size() - 1);
  }

  Tokens& tokens_;
  const Globals& globals_;
  Code code_;
  int file_ = 0;
  int line_ = 0;
  // Outermost first. That one also holds the constants.
  std::deque<std::unordered_map<std::string, Operand>> scopes_ = {{{"%tid.x", kThreadIndex},
                                                                   {"%ctaid.x", kBlockIndex},
                                                                   {"%ntid.x", kBlockThreads},
                                                                   {"%nctaid.x", kGridBlocks}}};
  Body body_;
};

}  // namespace

absl::StatusOr<std::map<std::string, Code>> Parse(std::string_view ptx) try {
  std::map<std::string, Code> kernels;
  Globals globals{ptx};
  std::map<int, std::string> files;
  for (Tokens tokens(ptx); !tokens.peek().empty();) {
    if (tokens.Take(".version") || tokens.Take(".target") || tokens.Take(".address_size")) {
      tokens.Next();
    } else if (tokens.Take(".global")) {
      globals.ReadTable(tokens);
    } else if (tokens.Take(".func")) {
      tokens.SkipStatement();  // Each call reads it.
    } else if (tokens.Take(".file")) {
      std::string& file = files[tokens.Number()];
      tokens.Expect("\"");
      file = tokens.SkipPast("\"");
    } else if (tokens.Take(".section")) {
      tokens.Expect(".debug_str");
      tokens.SkipPast("}");
    } else if (tokens.Take(".extern")) {
      tokens.Expect(".shared");
      globals.unsized.emplace_back(tokens);
      tokens.Expect(";");
    } else {
      tokens.Take(".visible");
      tokens.Expect(".entry");
      const std::string name(tokens.peek());
      kernels[name] = KernelParser(tokens, globals).Read();
    }
  }
  for (auto& [name, code] : kernels) code.files = files;
  return kernels;
} catch (const std::invalid_argument& unknown) {
  return absl::UnimplementedError(absl::StrCat("unknown PTX: ", unknown.what()));
}

}  // namespace tensift::ptx
