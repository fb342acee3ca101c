SELECT signal, max(weight) FILTER (WHERE NOT include_seen) AS unseen_weight,
       max(weight) FILTER (WHERE include_seen) AS seen_weight
FROM scope, _pgrec.list_ranker_weights(model) WITH ORDINALITY weights
GROUP BY signal HAVING bool_or(weight <> 0)
ORDER BY min(ordinality)
