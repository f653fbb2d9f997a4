image: example.com/standin:1
