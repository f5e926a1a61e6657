latmap-doctor(1)

# NAME

latmap-doctor - show what this machine lets you record

# SYNOPSIS

*latmap doctor*

# DESCRIPTION

Tries each thing that recording needs, as this user on this machine, and says
how to get what is missing. It changes no setting. Run it with and without sudo
to see what privilege adds.

# OPTIONS

; options

# EXIT STATUS

1 if nothing can be recorded, and otherwise 0.

# SEE ALSO

*latmap*(1), *latmap-record*(1), *capabilities*(7)
