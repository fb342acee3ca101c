<%!
    from math import ceil, log10

    RECOMMENDER_NAMES = {"model": "This model", "trending": "Trending", "most_liked": "Most liked"}
    SIGNAL_DESCRIPTIONS = {
        "similarity": "Liked by the same users as the user's items",
        "affinity": "Predicted by the user's items, in a regression",
        "sequence": "Often comes next after the user's latest items",
        "content": "Shares features with the user's latest items",
        "repeat": "The user's own repeats",
        "dislike": "Similar to items that the user dislikes",
        "popularity": "Likes of all time",
        "trend_short": "Likes of recent days",
        "trend_long": "Likes of recent weeks",
    }
    METRICS = (("ndcg", "nDCG", ".3f"), ("recall", "Recall", ".3f"), ("coverage", "Share of items in any list", ".1%"))
    COUNT_NAMES = {"backlog": "Backlog", "stale_items": "Stale lists", "bots": "Bots", "set_aside": "Set aside"}

    def format_time(time):
        return f"{time:%Y-%m-%d %H:%M}" if time else "never"
%>\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>pgrec report: ${status["source"]}</title>
<style>
${stylesheet | n}\
</style>
</head>
<body>
<header>
  <h1>Recommendations from ${status["source"]}</h1>
  <p class="note">
    Schema ${status["schema"]}${"" if tenant is None else f" · tenant {tenant}"}
    · pgrec ${overview["version"]} · ${format_time(overview["generated_at"])} ${overview["generated_at"].tzname()}
  </p>
</header>
<main>
${render_health()}
% if analysis:
${render_quality()}
${render_weights()}
${render_long_tail(analysis.long_tail)}
${render_sample_lists()}
% endif
</main>
</body>
</html>

## A horizontal bar from 0 to value, on an axis from minimum to maximum.
<%def name="render_bar(value, text, minimum, maximum)">
  <% scale = 100 / (maximum - minimum or 1) %>
  <div class="bar"><span>${text}</span><svg aria-hidden="true">
    <rect class="${'negative' if value < 0 else 'positive'}" height="100%"
          x="${round((min(value, 0) - minimum) * scale, 2)}%" width="${round(abs(value) * scale, 2)}%"/>
    <line x1="${round(-minimum * scale, 2)}%" x2="${round(-minimum * scale, 2)}%" y2="100%"/>
  </svg></div>
</%def>

## columns is a list of (height, tooltip), and ticks of (height, text). Heights are from 0 to 1.
<%def name="render_column_chart(caption, columns, ticks)">
  <figure>
    <figcaption>${caption}</figcaption>
    <div class="plot">
      <svg role="img" aria-label="${caption}">
      % for height, text in ticks:
        <% y = round(100 - 100 * height, 2) %>
        <line x2="100%" y1="${y}%" y2="${y}%"/><text x="-6" y="${y}%" dy="4" text-anchor="end">${text}</text>
      % endfor
      % for height, tooltip in columns:
        <rect x="${round(100 * loop.index / len(columns), 2)}%" width="${round(85 / len(columns), 2)}%"
              y="${round(100 - 100 * height, 2)}%" height="${round(100 * height, 2)}%"><title>${tooltip}</title></rect>
      % endfor
      </svg>
      <div class="axis"><span>most liked items</span><span>least liked</span></div>
    </div>
  </figure>
</%def>

<%def name="render_health()">
<section id="health" class="wide">
  <% health = "healthy" if status["healthy"] else "unhealthy" %>
  <h2>The model is <span class="${health}">${health}</span></h2>
  % if status["advice"]:
  <p class="advice">${status["advice"]}</p>
  % endif
  <dl>
    % for name, key in (("Users", "user_count"), ("Liked items", "item_count"), ("Likes", "like_count")):
    <div><dt>${name}</dt><dd>${f"{overview[key]:,}"}</dd></div>
    % endfor
    ## These counts include every tenant.
    % for key, name in COUNT_NAMES.items() if tenant is None else ():
    <div><dt>${name}</dt><dd>${f"{status[key] or 0:,}"}</dd></div>
    % endfor
    <div><dt>Refreshed</dt><dd>${format_time(overview["refreshed_at"])}</dd></div>
    <div><dt>Trained</dt><dd>${format_time(overview["trained_at"])}</dd></div>
  </dl>
  % if not analysis:
  <p class="note">Quality and lists are shown for a healthy model that has likes.</p>
  % endif
</section>
</%def>

<%def name="render_quality()">
<section id="quality">
  <h2>Quality</h2>
  % if analysis.quality:
  <p class="note">
    How well lists of ${parameters["k"]} predict the held-out interactions of
    ${f"{analysis.quality[0]['users']:,}"} users. Higher is better.
  </p>
  % for metric, heading, number_format in METRICS:
  <% maximum = max(row[metric] or 0 for row in analysis.quality) %>
  <table>
    <thead><tr><th></th><th scope="col">${heading}</th></tr></thead>
    <tbody>
    % for row in analysis.quality:
      <tr class="${'model' if row['recommender'] == 'model' else 'baseline'}">
        <th scope="row">${RECOMMENDER_NAMES[row["recommender"]]}</th>
        <td>${render_bar(row[metric] or 0, format(row[metric] or 0, number_format), 0, maximum)}</td>
      </tr>
    % endfor
    </tbody>
  </table>
  % endfor
  % else:
  <p class="note">Not measured: ${analysis.quality_skip_reason}</p>
  % endif
</section>
</%def>

<%def name="render_weights()">
<section id="weights">
  <h2>Signals</h2>
  <p class="note">
    Each signal's weight in personal lists.
    ${"" if overview["trained_at"] else "These are the defaults: train_ranker() fits them to the data."}
  </p>
  <% weights = [0, *(row[key] or 0 for row in analysis.weights for key in ("unseen_weight", "seen_weight"))] %>
  <table>
    <thead><tr><th></th><th scope="col">Unseen items</th><th scope="col">Seen items</th></tr></thead>
    <tbody>
    % for row in analysis.weights:
      <tr>
        <th scope="row">${row["signal"]}</th>
        % for weight in (row["unseen_weight"] or 0, row["seen_weight"] or 0):
        <td>${render_bar(weight, f"{weight:.2f}", min(weights), max(weights))}</td>
        % endfor
      </tr>
      <tr class="description"><td colspan="3">${SIGNAL_DESCRIPTIONS.get(row["signal"], "")}</td></tr>
    % endfor
    </tbody>
  </table>
</section>
</%def>

<%def name="render_long_tail(tail)">
<section id="long-tail" class="wide">
  <h2>The long tail</h2>
  <p>
    The most liked ${f"{parameters['head_share']:.0%}"} of items have <b>${f"{tail['head_like_share']:.1%}"}</b> of the
    likes, and get <b>${f"{tail['head_list_share']:.1%}"}</b> of the recommendations. The lists of
    ${f"{tail['user_count']:,}"} sampled users contain <b>${f"{tail['coverage']:.1%}"}</b> of the items.
  </p>
  <%
      # The axis starts below 1, so that a bucket of items with one like has a visible bar.
      max_exponent = max(1, ceil(log10(tail["buckets"][0]["mean_like_count"])))
      def compute_log_height(value):
          return (log10(value) + 0.25) / (max_exponent + 0.25)
      like_counts = [bucket["mean_like_count"] for bucket in tail["buckets"]]
      tick_names = ("1", "10", "100", "1k", "10k", "100k", "1M", "10M", "100M", "1G")[: max_exponent + 1]
  %>
  <div class="columns">
    ${render_column_chart(
        "Mean likes per item, on a log scale",
        [(compute_log_height(count), f"{count:,.1f} likes") for count in like_counts],
        [(compute_log_height(10**exponent), name) for exponent, name in enumerate(tick_names)])}
    ${render_column_chart(
        "Share of the items in any sampled list",
        [(bucket["coverage"], f"{bucket['coverage']:.0%}") for bucket in tail["buckets"]],
        [(share, f"{share:.0%}") for share in (0, 0.5, 1)])}
  </div>
</section>
</%def>

<%def name="render_sample_lists()">
<section id="sample-lists" class="wide">
  <h2>Sample lists</h2>
  <% get_label = lambda key: analysis.labels.get(key) or key %>
  <div class="columns">
  % for sample in analysis.sample_lists:
    <article class="${sample['kind']}">
      % if sample["kind"] == "trending":
      <h3>Trending</h3><small>What a new user gets</small>
      % elif sample["kind"] == "personal":
      <h3>For a sampled user</h3><small>Items that they have not seen</small>
      % else:
      <h3>Similar to ${get_label(sample["seed_key"])}</h3>
      <small>${f"{sample['like_count']:,} likes, rank {sample['number']:,} by popularity"}</small>
      % endif
      % if sample["item_keys"]:
      <ol>
      % for item_key, because_key in zip(sample["item_keys"], sample["because_keys"]):
        <li><span>${get_label(item_key)}</span>
        % if because_key is not None:
          <small>because of ${get_label(because_key)}</small>
        % endif
        </li>
      % endfor
      </ol>
      % else:
      <p>The list is empty.</p>
      % endif
    </article>
  % endfor
  </div>
</section>
</%def>
