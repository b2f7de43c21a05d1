# Makes a shell script of the tutorial. The text before a fenced block says what the block is:
#
# - after "Save this as `NAME`:", a file to write;
# - after "It prints:", the exact output of the commands before it;
# - otherwise commands, which must be marked `sh`. So no block goes untried.

!inside && /^```/ {
    inside = 1
    if (match(before, /Save this as `[^`]+`:$/)) {
        print "cat >" substr(before, RSTART + 14, RLENGTH - 16) " <<'END_OF_BLOCK'"
        ending = "END_OF_BLOCK"
    } else if (before == "It prints:") {
        print "diff --unified - output <<'END_OF_BLOCK'"
        ending = "END_OF_BLOCK"
        ++outputs
    } else if ($0 == "```sh") {
        print "{"
        ending = "} >output; cat output"
    } else {
        print FILENAME ":" FNR ": this block is no file, output or command" > "/dev/stderr"
        failed = 1
    }
    next
}
inside && /^```$/ { inside = 0; before = ""; print ending; next }
inside { print; next }
NF { before = $0 }

END {
    if (!outputs) print FILENAME ": no output is checked" > "/dev/stderr"
    exit failed || inside || !outputs
}
