class Rating < ActiveRecord::Base
  belongs_to :movie
end
