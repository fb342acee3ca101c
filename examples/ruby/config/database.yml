development:
  url: <%= ENV["DATABASE_URL"] %>
test:
  url: <%= ENV["TEST_DATABASE_URL"] %>
