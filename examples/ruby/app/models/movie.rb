# Each list is an ordinary relation, best first, whose movies have a score attribute.
class Movie < ActiveRecord::Base
  has_many :ratings

  scope :similar_to, ->(movie, count = 5) { join_list("recommend(?, ?)", movie.id, count) }
  scope :recommended_for, ->(user_id, count = 5) { join_list("recommend_for_user(?, ?)", user_id, count) }

  def self.join_list(function_call, *arguments)
    joins(sanitize_sql(["JOIN #{function_call} WITH ORDINALITY list ON list.item_id = movies.id", *arguments]))
      .select("movies.*, list.score")
      .order("list.ordinality")
  end
end
