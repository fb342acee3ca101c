class CreateTables < ActiveRecord::Migration[6.1]
  def change
    create_table :movies do |table|
      table.text :title, null: false
    end

    create_table :ratings do |table|
      table.bigint :user_id, null: false, index: true
      table.references :movie, null: false
      table.integer :rating, null: false
      table.timestamps
    end
  end
end
