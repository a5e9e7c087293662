#include "script/syntax.hpp"

#include <array>
#include <span>

#include "base/text.hpp"
#include "script/shell_words.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

constexpr std::string_view word_enders = " \t\n;&|()<>";

/// That of a simple command, or those of the simple stages of a pipeline.
std::vector<CommandSource*> sources_of(const Statement& statement) {
    std::vector<CommandSource*> sources;
    for (const auto& stage :
         statement.kind == Statement::Kind::pipeline ? std::span(statement.blocks[0]) : std::span(&statement, 1))
        if (stage.source) sources.push_back(stage.source.get());
    return sources;
}

class Parser {
  public:
    Parser(std::string_view script, int line) : size_(script.size()), rest_(script), line_(line) {}

    Statements script() {
        Statements all;
        for (;;) {
            for (auto& statement : block()) all.push_back(std::move(statement));
            if (rest_.empty()) return all;
            if (next_word().empty()) unexpected();
            take(next_word().size());
        }
    }

  private:
    using Kind = Statement::Kind;

    struct OpenDocument {
        std::string end;
        bool strips_tabs;
        std::shared_ptr<std::string> lines;
    };

    [[noreturn]] void unexpected() const {
        refuse("line {}: a shell would not expect {} here; give the script as it runs, in sh or bash", line_,
               rest_.empty() || rest_[0] == '\n' ? "the line's end" : shown(rest_.substr(0, rest_.find('\n'))));
    }

    [[nodiscard]] std::size_t position() const { return size_ - rest_.size(); }

    std::string_view take(std::size_t count) {
        const auto taken = skip(count);
        token_end_ = position();
        return taken;
    }

    /// For text that is no token.
    std::string_view skip(std::size_t count) {
        if (count == std::string_view::npos)
            refuse("line {}: the quote or bracket at {} is never closed; paste the whole line", line_,
                   shown(rest_.substr(0, rest_.find('\n'))));
        const auto taken = rest_.substr(0, count);
        rest_.remove_prefix(taken.size());
        line_ += static_cast<int>(std::ranges::count(taken, '\n'));
        return taken;
    }

    void skip_blanks() {
        for (;;) {
            // A paste may lose the newline of a continued line.
            if (rest_.starts_with("\\\n") || rest_.starts_with("\\ ") || rest_.starts_with("\\\t"))
                skip(2);
            else if (rest_.starts_with(' ') || rest_.starts_with('\t'))
                skip(1);
            else if (rest_.starts_with('#'))
                skip(std::min(rest_.find('\n'), rest_.size()));
            else
                return;
        }
    }

    void read_documents() {
        for (const auto& document : std::exchange(documents_, {}))
            while (!rest_.empty()) {
                auto line = take(std::min(rest_.find('\n'), rest_.size() - 1) + 1);
                if (document.strips_tabs) line.remove_prefix(std::min(line.find_first_not_of('\t'), line.size()));
                if (line.substr(0, line.find_last_not_of(" \t\n") + 1) == document.end) break;
                *document.lines += line;
            }
    }

    void skip_lines() {
        while (accept("\n")) read_documents();
    }

    bool accept(std::string_view sign) {
        skip_blanks();
        if (!rest_.starts_with(sign)) return false;
        take(sign.size());
        return true;
    }

    bool accept_pipe() {
        skip_blanks();
        return !rest_.starts_with("||") && (accept("|&") || accept("|"));
    }

    /// Enough of it to tell a keyword.
    std::string_view next_word() {
        skip_blanks();
        const auto start = rest_.substr(0, 10);
        return start.substr(0, start.find_first_of(word_enders));
    }

    bool keyword(std::string_view word) { return next_word() == word && accept(word); }

    /// A template's "<name>", where that cannot be two redirections.
    [[nodiscard]] std::size_t placeholder_length(std::string_view before) const {
        const auto start = rest_.substr(0, 80);
        const auto end = start.find_first_of("<>\n$;|&(", 1);
        if (!start.starts_with('<') || end == std::string_view::npos || start[end] != '>' || end == 1) return 0;
        const auto behind = start.find_first_not_of(' ', end + 1);
        const bool ends_line = behind == std::string_view::npos || holds(std::string_view("\n<>|&;#"), start[behind]);
        return ends_line || before.ends_with('=') || before.ends_with('/') ? end + 1 : 0;
    }

    /// Empty before an operator.
    std::string word(std::string_view enders = word_enders) {
        skip_blanks();
        std::string text;
        while (!rest_.empty()) {
            const bool is_list = rest_[0] == '(' && !text.empty() && holds(std::string_view("=@!+*?"), text.back());
            if (const auto length = placeholder_length(text)) {
                text += unknown_text(take(length));
            } else if (rest_.starts_with("<(") || rest_.starts_with(">(")) {
                text += take(1);
                text += take(bracket_length(rest_));
            } else if (is_list) {
                text += take(bracket_length(rest_));
            } else if (rest_.starts_with("\\\n")) {
                skip(2);
            } else if (holds(enders, rest_[0])) {
                break;
            } else {
                text += take(construct_length(rest_));
            }
        }
        return text;
    }

    bool redirection(Statement& statement) {
        constexpr std::array<std::string_view, 12> signs{"<<<", "<<-", "&>>", "<<", ">>", "&>",
                                                         ">&",  "<&",  ">|",  "<>", "<",  ">"};
        skip_blanks();
        const auto digits = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
        const auto behind = rest_.substr(digits);
        const auto* sign = std::ranges::find_if(signs, [&](auto one) { return behind.starts_with(one); });
        if (sign == signs.end() || (digits > 0 && behind[0] == '&') || behind.substr(1).starts_with('(') ||
            placeholder_length("") > 0)
            return false;
        Redirection made{std::string(take(digits)), std::string(take(sign->size())), word()};
        if (made.target.empty()) unexpected();
        if (*sign == "<<" || *sign == "<<-") {
            made.document = std::make_shared<std::string>();
            documents_.push_back({without(made.target, "'\"\\"), *sign == "<<-", made.document});
        }
        statement.redirections.push_back(std::move(made));
        return true;
    }

    bool at_block_end() {
        const auto next = next_word();
        return rest_.empty() || rest_[0] == ')' || rest_.starts_with(";;") || rest_.starts_with(";&") ||
               (!next.empty() && is_among(next, {"then", "elif", "else", "fi", "do", "done", "esac", "}"}));
    }

    Statements block() {
        Statements all;
        for (skip_lines(); !at_block_end(); skip_lines()) {
            auto list = chain();
            if (accept("&")) {
                if (list.size() > 1) list = {{Kind::subshell, list[0].line, {}, {list}}};
                list[0].in_background = true;
                for (auto* source : sources_of(list[0])) source->statement.end = token_end_;
            }
            if (!at_block_end()) accept(";");
            for (auto& statement : list) all.push_back(std::move(statement));
        }
        return all;
    }

    Statements block_before(std::string_view end) {
        auto all = block();
        if (!(end == ")" ? accept(end) : keyword(end)) && !rest_.empty()) unexpected();
        return all;
    }

    Statements chain() {
        Statements list;
        for (auto runs = Statement::Runs::always;; skip_lines()) {
            if (runs != Statement::Runs::always && rest_.empty()) return list;
            list.push_back(pipeline());
            list.back().runs = runs;
            if (accept("&&"))
                runs = Statement::Runs::on_success;
            else if (accept("||"))
                runs = Statement::Runs::on_failure;
            else
                return list;
        }
    }

    Statement pipeline() {
        skip_blanks();
        const auto start = position();
        const bool is_negated = keyword("!");
        Statement whole{Kind::pipeline, line_, {}, {{}}};
        auto& stages = whole.blocks[0];
        stages.push_back(command());
        while (accept_pipe()) {
            skip_lines();
            if (!rest_.empty()) stages.push_back(command());
        }
        Statement result = stages.size() == 1 ? std::move(stages[0]) : std::move(whole);
        result.is_negated = is_negated;
        for (auto* source : sources_of(result)) source->statement = {start, token_end_};
        return result;
    }

    std::string double_brackets() {
        const auto text = take(bracket_length(rest_));
        return std::string(text.substr(2, std::max<std::size_t>(text.size(), 4) - 4));
    }

    void read_branch(Statement& made) {
        made.kind = Kind::branch;
        do {
            made.blocks.push_back(block_before("then"));
            made.blocks.push_back(block());
        } while (keyword("elif"));
        keyword("else");
        made.blocks.push_back(block_before("fi"));
    }

    void read_for(Statement& made) {
        skip_blanks();
        made.kind = rest_.starts_with("((") ? Kind::counting : Kind::each;
        if (made.kind == Kind::counting) {
            const auto expressions = double_brackets();
            for (const auto expression : split(expressions, ';')) made.words.emplace_back(expression);
            made.words.resize(3);
        } else {
            made.words.push_back(word());
            skip_lines();
            if (keyword("in"))
                for (auto value = word(); !value.empty(); value = word()) made.words.push_back(value);
            else
                made.words.emplace_back("\"$@\"");
        }
        accept(";");
        skip_lines();
        const bool braces = keyword("{");
        if (!braces && !keyword("do") && !rest_.empty()) unexpected();
        made.blocks.push_back(block_before(braces ? "}" : "done"));
    }

    void read_choice(Statement& made) {
        made.kind = Kind::choice;
        made.words.push_back(word());
        skip_lines();
        if (!keyword("in")) unexpected();
        for (skip_lines(); !rest_.empty() && !keyword("esac"); skip_lines()) {
            Statement patterns{Kind::simple, line_};
            accept("(");
            do patterns.words.push_back(word());
            while (accept("|"));
            if (!accept(")")) unexpected();
            auto& body = made.blocks.emplace_back(block());
            body.insert(body.begin(), std::move(patterns));
            // Cases that fall through make the subject no guide to what runs.
            if (accept(";;&") || accept(";&")) made.words[0] = unknown_text(made.words[0]);
            accept(";;");
        }
    }

    void read_test(Statement& made) {
        made.kind = Kind::test;
        for (skip_lines(); !keyword("]]"); skip_lines()) {
            auto next = word(!made.words.empty() && made.words.back() == "=~" ? " \t\n" : word_enders);
            if (rest_.empty() && next.empty()) unexpected();
            if (next.empty()) next = take(rest_.starts_with("&&") || rest_.starts_with("||") ? 2 : 1);
            made.words.push_back(std::move(next));
        }
    }

    void read_function(Statement& made) {
        made.kind = Kind::function;
        if (accept("(") && !accept(")")) unexpected();
        skip_lines();
        made.blocks.emplace_back().push_back(command());
    }

    void read_simple(Statement& made) {
        auto source = std::make_shared<CommandSource>();
        source->command.start = position();
        for (;;) {
            if (redirection(made)) continue;
            const auto start = position();
            auto next = word();
            if (next.empty()) break;
            source->words.push_back({start, token_end_});
            made.words.push_back(std::move(next));
            const bool block_follows = is_among(next_word(), {"{", "for", "while", "if"}) || rest_.starts_with('(');
            if (made.words.size() == 1 && made.words[0] == "time" && block_follows) {
                made = command();
                return;
            }
        }
        if (made.words.size() == 1 && rest_.starts_with('(')) return read_function(made);
        if ((made.words.empty() && made.redirections.empty()) || rest_.starts_with('(')) unexpected();
        source->command.end = token_end_;
        made.source = std::move(source);
    }

    Statement command() {
        ++depth_;
        if (depth_ > limits::nesting)
            refuse("line {}: blocks nest deeper than the limit of {}; give only the launch", line_, limits::nesting);
        const auto first = next_word();
        Statement made{Kind::simple, line_};
        if (rest_.starts_with("((")) {
            made = {Kind::arithmetic, made.line, {double_brackets()}};
        } else if (accept("(") || keyword("{")) {
            made.kind = first.empty() ? Kind::subshell : Kind::group;
            made.blocks.push_back(block_before(first.empty() ? ")" : "}"));
        } else if (keyword("if")) {
            read_branch(made);
        } else if (keyword("while") || keyword("until")) {
            made = {Kind::loop, made.line, {std::string(first)}};
            made.blocks.push_back(block_before("do"));
            made.blocks.push_back(block_before("done"));
        } else if (keyword("for")) {
            read_for(made);
        } else if (keyword("case")) {
            read_choice(made);
        } else if (keyword("[[")) {
            read_test(made);
        } else if (keyword("function")) {
            made.words.push_back(word());
            read_function(made);
        } else {
            read_simple(made);
        }
        while (redirection(made)) continue;
        made.offset = static_cast<int>(rest_.size());
        --depth_;
        return made;
    }

    std::size_t size_;
    std::size_t token_end_ = 0;
    std::string_view rest_;
    int line_;
    int depth_ = 0;
    std::vector<OpenDocument> documents_;  // Their lines start behind the next newline.
};

}  // namespace

Statements parse_script(std::string_view script, int first_line) { return Parser(script, first_line).script(); }

}  // namespace tilebind
