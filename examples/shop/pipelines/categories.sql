-- An asset in SQL. `sales` is the Python asset of that name, and barca finds the edge by itself.
-- @asset(description="Revenue and margin for each category, best first")
select category, sum(revenue) as revenue, sum(margin) as margin
from sales
group by category
order by revenue desc
