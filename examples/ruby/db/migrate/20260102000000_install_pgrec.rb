# Installs pgrec and attaches the model. Generate the two scripts once and commit them, so deploying needs no Python:
#
#   pgrec sql > db/pgrec_install.sql
#   pgrec sql --uninstall > db/pgrec_uninstall.sql
class InstallPgrec < ActiveRecord::Migration[6.1]
  def up
    execute_script "pgrec_install.sql"
    execute <<~SQL
      SELECT pgrec.attach('ratings', user_column => 'user_id', item_column => 'movie_id', rating_column => 'rating',
                          time_column => 'updated_at', item_table => 'movies')
    SQL
  end

  def down
    execute "SELECT pgrec.detach()"
    execute_script "pgrec_uninstall.sql"
  end

  private

  def execute_script(file_name)
    connection.execute File.read(File.expand_path("../#{file_name}", __dir__), encoding: "UTF-8")
  end
end
