-- Scripts run inside Redis: Lua 5.1 and the libraries that Redis adds.
std = "lua51"
read_globals = { "redis", "KEYS", "ARGV", "struct", "cmsgpack", "bit", "MIN_STEP", "MAX_STEP" }
-- Redis removes these.
not_globals = { "io", "os", "package", "require", "module", "debug", "dofile", "loadfile", "print" }
