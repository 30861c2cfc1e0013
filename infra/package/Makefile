# `sam build` runs this from the top of the checkout, once for each function and
# for the layer. The work is done in Go, so that it needs no particular shell.
build-%:
	go run ./infra/package $*
