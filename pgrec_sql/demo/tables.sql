CREATE TABLE movies (
    id int PRIMARY KEY,
    title text NOT NULL,
    genres text[] NOT NULL DEFAULT '{}'
);

CREATE TABLE ratings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id int NOT NULL,
    movie_id int NOT NULL,
    rating real NOT NULL,
    rated_at timestamptz NOT NULL DEFAULT now()
);
