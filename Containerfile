# The image that `./dev package` makes, for those who would rather use an engine:
#   podman build -t localhost/cristat:0.2.0 .        docker also needs -f Containerfile
FROM debian:12 AS build
COPY . /src
RUN /src/dev package

FROM scratch
COPY --from=build /src/dist/cristat /usr/bin/cristat
COPY --from=build /src/dist/NOTICES /usr/share/doc/cristat/copyright
ENV PATH=/usr/bin
ENTRYPOINT ["cristat"]
CMD ["serve"]
