# Any image will do that has cp and a numeric user, such as the application's own.
FROM busybox:1.37
COPY migrations /migrations
USER 65532
