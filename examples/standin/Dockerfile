# The stand-in application of the examples. Build it from the repository's root:
#   docker build -f examples/standin/Dockerfile -t example.com/standin:1 .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -o /out/standin ./examples/standin

FROM scratch
COPY --from=build /out/standin /standin
USER 65532:65532
ENTRYPOINT ["/standin"]
