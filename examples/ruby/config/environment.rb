require "rails"
require "active_record/railtie"

class ExampleApplication < Rails::Application
  config.root = File.expand_path("..", __dir__)
  config.eager_load = false
  config.load_defaults Rails::VERSION::STRING.to_f

  # schema.rb cannot hold functions or triggers, so dump the schema to db/structure.sql.
  config.active_record.schema_format = :sql
end

Rails.application.initialize!
