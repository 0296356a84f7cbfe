# Turns a command's --help into a manual page. Takes the variables name, summary, date, version.

function escaped(text,    parts, count, i) {
	count = split(text, parts, /\\/)
	text = parts[1]
	for (i = 2; i <= count; i++)
		text = text "\\e" parts[i]
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	return text ~ /^\./ ? "\\&" text : text
}

# Placeholders are in capitals, and are set in italics. The rest is typed as it stands.
function typed(text) {
	text = escaped(text)
	if (section != "KEYS")
		gsub(/[A-Z][A-Z]*/, "\\fI&\\fB", text)
	return "\\fB" text "\\fR"
}

function end_block() {
	if (block == "literal")
		print ".EE"
	block = ""
}

function begin_block(kind) {
	if (block == kind)
		return
	end_block()
	if (!section_is_empty)
		print ".PP"
	if (kind == "literal")
		print ".EX"
	block = kind
	section_is_empty = 0
}

function enter(title) {
	if (section == title)
		return
	end_block()
	print ".SH " title
	section = title
	section_is_empty = 1
}

BEGIN {
	print ".TH " toupper(name) " 1 " date " \"" version "\" \"rtally Manual\""
	print ".nh\n.ad l"
	enter("NAME")
	print escaped(name " - " summary)
	enter("SYNOPSIS")
}

{
	indent = match($0, /[^ ]/) - 1
	text = substr($0, indent + 1)
}

text == "" {
	end_block()
	next
}

section == "SYNOPSIS" && (sub(/^Usage: /, "", text) || indent) {
	print (NR > 1 && text ~ /^rtally/ ? ".br\n" : "") typed(text)
	next
}

/^[A-Z][a-z]*:$/ {
	enter(toupper(substr(text, 1, length(text) - 1)))
	next
}

/^Example/ {
	enter("EXAMPLES")
}

section == "EXAMPLES" && indent {
	begin_block("literal")
	print escaped(text)
	next
}

# The rest of a row's description.
block == "row" && indent >= description_column {
	print escaped(text)
	next
}

# A row: a term, two spaces or more, and its description.
indent && match(text, /   */) {
	term = substr(text, 1, RSTART - 1)
	description_column = indent + RSTART + RLENGTH - 1
	if (term ~ /^--?[a-zA-Z]/)
		enter("OPTIONS")
	end_block()
	print ".TP\n" (term ~ /:$/ ? escaped(term) : typed(term))
	print escaped(substr($0, description_column + 1))
	block = "row"
	section_is_empty = 0
	next
}

{
	if (section == "SYNOPSIS")
		enter("DESCRIPTION")
	else if (section == "OPTIONS")
		enter("NOTES")
	begin_block("paragraph")
	print escaped(text)
}

END {
	end_block()
}
