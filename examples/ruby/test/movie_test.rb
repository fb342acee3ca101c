ENV["RAILS_ENV"] = "test"
require_relative "../config/environment"
require "rails/test_help"

class MovieTest < ActiveSupport::TestCase
  fixtures :all

  # Rails loads fixtures with triggers disabled. A refresh detects that, and rereads the source.
  setup do
    nil until Movie.connection.select_value("SELECT refresh_matrix()").zero?
    Movie.connection.execute("SELECT rebuild_matrix()")
  end

  test "similar movies have scores" do
    similar_movies = Movie.similar_to(movies(:alien)).map { |movie| [movie.title, movie.score] }
    assert_equal [["Aliens", 2.0 / 3], ["Blade Runner", 1.0 / 3]], similar_movies
  end

  test "a new rating changes the personal list" do
    assert_equal movies(:alien), Movie.recommended_for(4).first
    movies(:alien).ratings.create!(user_id: 4, rating: 5)
    assert_equal movies(:aliens, :blade_runner), Movie.recommended_for(4, 2).to_a
  end
end
