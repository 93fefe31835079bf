# Lists the recipes.
default:
    @just --list

# Runs the README's example.
example:
    cargo run --release -- call fixtures/examples/Vectors.class dot '[1,2,3]' '[4,5,6]'

# Installs what is missing, then runs the lints and all tests.
test:
    cargo xtask test

# Runs rustfmt, clippy and javac's lints.
lint:
    cargo xtask lint

# Runs the fixtures whose names contain the filter.
fixtures filter="":
    cargo xtask fixtures {{quote(filter)}}

# Compares Sunda with java on generated programs.
fuzz *options:
    cargo xtask fuzz {{options}}

# Times the workloads beside other JVMs.
bench *options:
    cargo xtask bench {{options}}
