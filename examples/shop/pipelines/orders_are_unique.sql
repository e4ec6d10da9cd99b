-- A check in SQL returns the offending rows. While there are any, nothing is made from `orders`.
-- @check(orders)
select order_id, count(*) as copies
from orders
group by order_id
having copies > 1
