# Makes one translation unit of the C++ blocks of Markdown pages. Errors in it name the page and the line.
#
# A block is fenced and marked `cpp`, or `c` for C that is valid C++ too. Nothing exempts it. It is one of two sorts:
#
# - A file, if a line starts with `int main(`, `TEST_CASE(` or `template`. It is compiled at global scope, with main
#   renamed. All files share that scope, so their other names must differ.
# - Else statements, which become the body of a function, with their #include lines moved before it. They see the header
#   `given`, and in it the namespace page_NAME for what only their page takes for granted. They see no other block's
#   variables.
#
# So that no C++ goes unseen, these are errors: a fence without a language or with one that is not listed below, a fence
# left open, and what looks like C++ in another language's block or in an indented one.
#
# Variables: `given`, and `left_out`, a regular expression for the blocks whose library is missing. Those are reported,
# and make the exit status 77.

BEGIN {
    other_languages = "^(cmake|console|diff|ini|json|meson|python|sh|text|yaml)$"
}

function refuse(place, reason) {
    print place ": " reason > "/dev/stderr"
    failed = 1
}

function open_block(line) {
    match(line, /^(```+|~~~+)/)
    fence = substr(line, 1, RLENGTH)
    language = substr(line, RLENGTH + 1)
    if (language == "c") language = "cpp"
    page = FILENAME
    start = FNR
    text = body = includes = is_file = ""
    if (language != "cpp" && language !~ other_languages)
        refuse(page ":" start, "mark this block as cpp, or as one of " other_languages)
}

function mark(number) {
    return "#line " number " \"" page "\"\n"
}

function add_line(line) {
    if (line ~ /^(int main\(|TEST_CASE\(|template)/) is_file = 1
    text = text line "\n"
    if (line ~ /^#include/) {
        includes = includes mark(FNR) line "\n"
        line = ""
    }
    body = body line "\n"
}

function close_block(    name) {
    fence = ""
    if (language != "cpp") return
    ++blocks
    if (left_out != "" && text ~ left_out) {
        print "SKIPPED: " page ":" start " needs a library that is missing" > "/dev/stderr"
        skipped = 1
    } else if (is_file) {
        sub(/int main\(/, "int main_" blocks "(", text)
        files = files mark(start + 1) text
    } else {
        name = page
        gsub(/^.*\/|\.md$/, "", name)
        gsub(/[^A-Za-z0-9]/, "_", name)
        statements = statements includes "namespace page_" name " { void block_" blocks "() {\n" mark(start + 1) body "}}\n"
    }
}

function check_closed() {
    if (fence != "") refuse(page ":" start, "this block does not end")
    fence = ""
}

FNR == 1 { check_closed() }

{
    # A block may be in a list or a quotation.
    if (fence == "") margin = match($0, /[^ \t>]/) ? RSTART - 1 : 0
    line = substr($0, margin + 1)

    if (fence == "" && line ~ /^(```+[^`]*|~~~.*)$/) open_block(line)
    else if (fence != "" && index(line, fence) == 1 && line ~ /^[`~]+ *$/) close_block()
    else if (fence != "" && language == "cpp") add_line(line)
    else if (fence != "" && language == "diff" && FILENAME ~ /tutorial/) next # tutorial.sh compiles it
    else if ((fence != "" || margin >= 4) && line ~ /^#include|duraq::.*;|\);$/)
        refuse(FILENAME ":" FNR, "this looks like C++; put it in a block marked cpp")
}

END {
    check_closed()
    if (!blocks) refuse(FILENAME, "no page has a C++ block")
    # The files come first, so that `given` cannot hide an include that they lack.
    printf "%s#include \"%s\"\n%s", files, given, statements
    exit failed ? 1 : skipped ? 77 : 0
}
